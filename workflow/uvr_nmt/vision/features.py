"""Image features that users bring, as a `.npy` array."""

from pathlib import Path

import numpy as np

from uvr_nmt.errors import UserError


def open_features(path: Path) -> np.ndarray:
    try:
        features = np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError) as error:
        raise UserError(f"{path}: not a readable .npy array ({error})") from None
    if features.ndim != 2 or features.dtype.kind not in "fiu" or features.shape[1] == 0:
        raise UserError(
            f"{path}: features must be numbers with one row for each image, "
            f"but this array is {features.dtype} of shape {features.shape}"
        )
    return features


def half_rows(features: np.ndarray, rows: np.ndarray, path: Path) -> np.ndarray:
    """Those rows in float16, the format of all stored features."""
    with np.errstate(over="ignore"):
        half = features[rows].astype(np.float16)
    if len(bad := rows[~np.isfinite(half).all(axis=1)]):
        raise UserError(f"{path}, row {bad[0] + 1}: a value is not a number within ±65,504")
    return half
