"""Cluster a photograph's pixels by colour, and paint each with its cluster's mean."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib import cbook
from PIL import Image, ImageOps

import fastem


def main(
    source: Path | None = None, target: Path = Path("photograph.png"), n_colours: int = 8
) -> fastem.GaussianMixture:
    with Image.open(source or cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)) as opened:
        image = ImageOps.exif_transpose(opened)
    # Pillow would clip 16-bit greys at 255 instead of scaling them.
    image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8)) if image.mode.startswith("I;16") else image
    pixels = np.asarray(image.convert("RGB")).reshape(-1, 3)
    model = fastem.GaussianMixture(n_colours, random_state=0).fit(pixels)
    palette = model.means_.round().clip(0, 255).astype(np.uint8)
    Image.fromarray(palette[model.predict(pixels)].reshape(image.height, image.width, 3)).save(target)
    print(model.summary())
    print(f"Saved {target}.")
    return model


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", nargs="?", type=Path, help="by default, matplotlib's sample photograph")
    parser.add_argument("--target", type=Path, default=Path("photograph.png"))
    parser.add_argument("--colours", type=int, default=8)
    arguments = parser.parse_args()
    if arguments.source and arguments.source.resolve() == arguments.target.resolve():
        parser.error("the result would overwrite the photograph; choose another --target")
    main(arguments.source, arguments.target, arguments.colours)
