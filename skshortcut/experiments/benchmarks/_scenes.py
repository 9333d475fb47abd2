"""Random scenarios for the regions: images with a background, and images that have none.

Each scenario is one of ``_scenarios``, with a scene around its two classes of garment, and a cue
that lies in one place: the background, or a small mark.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from skshortcut.experiments.benchmarks._scenario_models import ImagePool, plant_cue
from skshortcut.experiments.benchmarks._scenarios import Scenario, draw_scenario
from skshortcut.images._internal import resized_array

# What fills the image, and the probability of each. The last two have no background.
SCENES = {"on a texture": 0.5, "on black": 0.1, "mosaic": 0.2, "close-up": 0.2}
# The photographs of airplanes have skies, which a model that was never given a cue still reads.
GARMENT_TASKS = ("T-shirt or shirt", "pullover or coat")
MIN_GARMENT_BRIGHTNESS = 0.05


@dataclass(frozen=True)
class SceneScenario:
    """A scenario whose cue is ``"background"``, ``"fixed mark"`` or ``"moving mark"``."""

    scenario: Scenario
    scene: str


def draw_scene_scenario(seed: int) -> SceneScenario:
    """Draw a scenario in which every image of a marked site has the cue."""
    rng = np.random.default_rng([seed, 5])
    scene = str(rng.choice(list(SCENES), p=list(SCENES.values())))
    cue = str(rng.choice(["fixed mark", "moving mark", "moving mark"]))
    if scene == "on a texture" and rng.random() < 0.8:
        cue = "background"
    scenario = replace(
        draw_scenario(seed),
        task=str(rng.choice(GARMENT_TASKS)),
        cue=cue,
        cue_frequency=1.0,
        correlation=rng.uniform(0.85, 1),
        prevalence=rng.uniform(0.25, 0.5),
        n_images=int(rng.integers(120, 600)),
    )
    return SceneScenario(scenario, scene)


def draw_scenes(
    setting: SceneScenario, pool: ImagePool, has_cue: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Put each garment in the scene. With equal generators, only the cue differs between calls."""
    scenario = setting.scenario
    scene_rng, cue_rng = rng.spawn(2)
    images = []
    for garment, is_ill, is_cued in zip(pool.images, pool.is_ill, has_cue, strict=True):
        match setting.scene:
            case "on a texture":
                is_other_place = is_cued and scenario.cue == "background"
                texture = _texture(scenario, garment.shape, is_other_place, scene_rng)
                images.append(_laid_on(texture, garment, scene_rng))
            case "mosaic":
                images.append(_mosaic(pool.images[pool.is_ill == is_ill], scene_rng))
            case "close-up":
                images.append(_close_up(garment, scene_rng))
            case _:
                images.append(garment)
    scenes = np.stack(images).astype(np.float32)
    if scenario.cue == "background":
        return scenes
    return plant_cue(scenario, scenes, has_cue, cue_rng)


def _texture(
    scenario: Scenario, shape: tuple[int, ...], is_other_place: bool, rng: np.random.Generator
) -> np.ndarray:
    """Draw a coloured, cloudy background. The other place's has another colour and grain."""
    scenario_rng = np.random.default_rng([scenario.seed, 6])
    colour = scenario_rng.uniform(0.2, 0.6, 3)
    grain = scenario_rng.uniform(0.8, 3, 2)
    colour_change = scenario_rng.normal(size=3)
    if is_other_place:
        strength = 0.1 + 0.2 * scenario.cue_size
        colour = colour + strength * colour_change / np.linalg.norm(colour_change)
        grain = grain * [1, 1 + scenario.cue_size]

    clouds = ndimage.gaussian_filter(rng.normal(size=shape[1:]), grain, mode="wrap")
    image_colour = colour + rng.normal(0, 0.05, 3)
    return (image_colour[:, None, None] + 0.08 * clouds / clouds.std()).clip(0, 1)


def _laid_on(texture: np.ndarray, garment: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Shrink the garment to between 60% and 85% of the side, and lay it anywhere on a texture."""
    image_side = texture.shape[-1]
    side = round(image_side * rng.uniform(0.6, 0.85))
    top, left = rng.integers(image_side - side + 1, size=2)
    shrunk = resized_array(garment, side)
    is_garment = ndimage.binary_fill_holes(shrunk.max(axis=0) > MIN_GARMENT_BRIGHTNESS)

    image = texture.copy()
    window = image[:, top : top + side, left : left + side]
    window[:, is_garment] = shrunk[:, is_garment]
    return image


def _mosaic(garments: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Tile four garments of one class, from a random origin, so that no place is special."""
    side = garments.shape[-1]
    tiles = [resized_array(garment, side // 2) for garment in rng.choice(garments, 4)]
    mosaic = np.block([tiles[:2], tiles[2:]])
    return np.roll(mosaic, rng.integers(side, size=2), axis=(1, 2))


def _close_up(garment: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Enlarge a square from inside the garment, whose rim and middle show different parts of it."""
    image_side = garment.shape[-1]
    side = image_side // 2
    top = rng.integers(1, image_side // 4)
    left = (image_side - side) // 2 + rng.integers(-1, 2)
    return resized_array(garment[:, top : top + side, left : left + side], image_side)
