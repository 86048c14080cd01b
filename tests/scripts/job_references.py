"""Inputs for the samples that do whole jobs, and their right answers.

A function takes the sample's inputs and returns its outputs by name.
"""

import cv2
import library_references as library
import numpy as np
from references import F32, Image, Outputs
from scipy import ndimage
from skimage import segmentation


def touching_cells(width: int, height: int) -> Image:
    """Noisy discs of several sizes and tones, many of which overlap."""
    dice, (y, x) = np.random.default_rng(3), np.indices((height, width))
    picture, discs = np.full((height, width), 40.0), list[tuple[float, float, float]]()
    for _ in range(width * height // 150):
        u, v, r = dice.uniform([5, 5, 6], [width - 5, height - 5, 11])
        if all(np.hypot(u - p, v - q) > 0.88 * (r + s) for p, q, s in discs):
            discs.append((u, v, r))
            picture[np.hypot(x - u, y - v) < r] = dice.uniform(160, 220)
    return np.rint(picture + dice.normal(0, 6, picture.shape)).astype(np.uint8)


def mosaic(rgb: Image) -> Image:
    """What an RGGB sensor records of the light in a photograph."""
    y, x = np.indices(rgb.shape[:2])
    return np.rint(255 * (rgb[y, x, x % 2 + y % 2] / 255) ** 2.2).astype(np.uint8)


def turned(a: Image, degrees: float) -> Image:
    return ndimage.rotate(a, degrees, reshape=False, order=1, mode="nearest")


def passing_disc(a: Image, count: int) -> list[Image]:
    """Noisy frames of a scene. A white disc enters it after the first."""
    dice, (y, x), (height, width) = np.random.default_rng(4), np.indices(a.shape), a.shape
    places = [-width] + [width * k / count for k in range(1, count)]
    frames = [np.where(np.hypot(x - u, y - height / 2) < height / 5, 255, a) for u in places]
    return [np.clip(frame + dice.normal(0, 3, a.shape), 0, 255).astype(np.uint8) for frame in frames]


def cells(img: Image) -> Outputs:
    smooth = cv2.medianBlur(img, 3)
    inside = ndimage.binary_fill_holes(smooth > library.otsu(smooth))
    depth = ndimage.distance_transform_edt(inside)
    middles = inside & (depth == ndimage.maximum_filter(depth, 9, mode="nearest"))
    markers = ndimage.label(ndimage.maximum_filter(middles, 3), np.ones((3, 3)))[0]
    labels = segmentation.watershed(-depth, markers, mask=inside)
    table = np.zeros((64, 4))
    for k in range(labels.max()):
        y, x = np.nonzero(labels == k + 1)
        table[k] = x.mean(), y.mean(), len(x), img[y, x].mean()
    return {"cells": labels, "count": labels.max(), "table": table}


def develop(raw: Image) -> Outputs:
    same_colour = np.zeros((5, 5), bool)
    same_colour[[0, 2, 2, 4], [2, 0, 4, 2]] = True
    sensed = library.mirrored_demosaic(
        np.minimum(raw, ndimage.maximum_filter(raw, footprint=same_colour, mode="mirror"))
    )
    average = np.maximum(sensed.mean(axis=(0, 1)), 1)
    matrix = np.array([[1.4, -0.3, -0.1], [-0.2, 1.4, -0.2], [0, -0.4, 1.4]])
    light = sensed * (average[1] / average / 255) @ matrix.T
    photo = np.rint(255 * (np.rint(1023 * light.clip(0, 1)) / 1023) ** (1 / 2.2)).astype(np.uint8)
    half = (raw.shape[1] + 1) // 2, (raw.shape[0] + 1) // 2
    return {"photo": photo, "preview": cv2.resize(photo, half, interpolation=cv2.INTER_AREA)}


def flow(before: Image, after: Image) -> Outputs:
    motion = library.flow(before, after, 3)
    speed = np.linalg.norm(motion, axis=2)
    hue = np.degrees(np.arctan2(motion[..., 1], motion[..., 0])) % 360
    hsv = np.dstack([hue, np.minimum(speed / 6, 1), np.full(hue.shape, 255)]).astype(F32)
    return {"picture": np.rint(cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)), "motion": motion.astype(F32)}


def background(frames: list[Image]) -> list[Outputs]:
    usual, variance, results = frames[0].astype(float), np.full(frames[0].shape, 64.0), []
    for frame in frames:
        change = frame - usual
        is_odd = change**2 > 9 * variance
        usual += np.where(is_odd, 0.05 / 8, 0.05) * change
        variance = np.where(is_odd, variance, np.maximum(0.95 * variance + 0.05 * change**2, 16))
        moving = ndimage.grey_opening(is_odd, (3, 3), mode="nearest")
        results.append({"moving": moving, "area": moving.sum()})
    return results


def network(img: Image) -> Outputs:
    upright, aslant = np.outer([1, 2, 1], [-1, 0, 1]), np.add.outer([-1, 0, 1], [-1, 0, 1])
    first = [[upright], [upright.T], [aslant], [aslant[:, ::-1]]]
    column = np.outer([1, 1, 1], [0, 1, 0])
    along = np.array([column, column.T, np.eye(3, dtype=int)[::-1], np.eye(3, dtype=int)])
    rivals = np.kron(np.eye(2, dtype=int), [[1, -1], [-1, 1]])
    edges = library.pooled((abs(library.layer(img, first, "nearest")) // 2).clip(0, 255), 2)
    strokes = library.layer(edges, rivals[..., None, None] * along[:, None])
    features = library.pooled((strokes >> 1).clip(0, 255), 2)
    scores = features.mean(axis=(0, 1))
    colours = np.dstack([features[..., :2], features[..., 2:].max(axis=2)]).astype(np.uint8)
    seen = cv2.resize(colours, img.shape[::-1], interpolation=cv2.INTER_NEAREST)
    return {"seen": seen, "scores": scores, "direction": scores.argmax()}


def hough(img: Image) -> Outputs:
    votes, (y, x) = library.votes(cv2.Canny(img, 100, 200) > 0, 60), np.indices(img.shape)
    drawn, lines = np.dstack([img] * 3), []
    for _ in range(4):
        row, column = np.unravel_index(votes.argmax(), votes.shape)
        r, angle = column - sum(img.shape), np.radians(3 * row)
        lines.append([r, 3 * row, votes.max()])
        drawn[abs(x * np.cos(angle) + y * np.sin(angle) - r) < 0.7] = 255, 0, 0
        votes[max(row - 2, 0) : row + 3, max(column - 8, 0) : column + 9] = 0
    return {"drawn": drawn, "lines": lines}
