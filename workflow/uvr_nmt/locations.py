"""Where the workflow's own files are: in a checkout, or inside an installed package."""

from pathlib import Path

PACKAGE = Path(__file__).parent
ROOT = PACKAGE / "bundle" if (PACKAGE / "bundle").is_dir() else PACKAGE.parents[1]
SNAKEFILE, DEMO, ENVS = ROOT / "Snakefile", ROOT / "config.yaml", ROOT / "envs"
PRESETS, PROFILES = ROOT / "workflow" / "presets", ROOT / "workflow" / "profiles"


def is_built_in(config_file: Path) -> bool:
    return config_file.resolve() in (DEMO.resolve(), PRESETS.resolve() / config_file.name)
