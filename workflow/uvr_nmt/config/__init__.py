"""From a user's YAML to checked settings for each corpus and system."""

from uvr_nmt.config.files import read_yaml
from uvr_nmt.config.resolving import Resolved, choose, load_config, merge, swept_systems

__all__ = ["Resolved", "choose", "load_config", "merge", "read_yaml", "swept_systems"]
