"""Where a model gets its images from: a store of features, a folder of photos, or both."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from PIL.Image import Image

from dialoggraph.data.images.feature_files import FeatureSource, open_features
from dialoggraph.data.images.features import FeatureArrays, Features
from dialoggraph.data.images.image_ids import ImageId
from dialoggraph.data.images.photos import Photos, PhotoSource, open_photos
from dialoggraph.errors import InputError
from dialoggraph.vision.photo_features import photo_features


@dataclass(frozen=True, eq=False)
class ImageSource:
    """Maps an image's id to its features or to its photo. Each model takes from it what it reads.

    Attributes:
        features: The features that the user gave, if any.
        photos: The photos that the user gave, if any.
    """

    features: Features | None = None
    photos: Photos | None = None
    _extracted: dict[str, Features] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, features: ImageSource | FeatureSource | None = None, images: PhotoSource | None = None) -> ImageSource:
        """Open what a function was given as ``features`` and ``images``."""
        if isinstance(features, ImageSource):
            return features
        return cls(
            None if features is None else open_features(features), None if images is None else open_photos(images)
        )

    @classmethod
    def of_image(cls, image: Any, image_id: ImageId | None) -> tuple[ImageSource, ImageId]:
        """The source for one dialog, and the id under which it holds that dialog's image.

        Args:
            image: A photo as a path or a PIL image, its features as an array, or a store of many images.
            image_id: The dialog's own id, which picks its image from a store.
        """
        if isinstance(image, Mapping):
            image = open_features(image)
        if isinstance(image, Features | Photos):
            image = cls(image) if isinstance(image, Features) else cls(photos=image)
        if isinstance(image, ImageSource):
            return image, image._only_image() if image_id is None else image_id
        name = 0 if image_id is None else image_id
        if isinstance(image, str | os.PathLike | Image):
            return cls(photos=open_photos({name: image})), name
        return cls(None if image is None else FeatureArrays({name: image})), name

    @property
    def inputs(self) -> list[Features | Photos | None]:
        """What no output may replace."""
        return [self.features, self.photos]

    def features_by(self, extractor: str | None) -> Features | None:
        """The given features or, without any, those that ``extractor`` computes from the photos."""
        if self.features is not None or self.photos is None:
            return self.features
        if extractor is None:
            raise InputError("the model does not know what made its features: pass features, not a photo")
        if extractor not in self._extracted:
            self._extracted[extractor] = photo_features(self.photos, extractor)
        return self._extracted[extractor]

    def _only_image(self) -> ImageId:
        store = self.photos if self.features is None else self.features
        keys = ["0"] if store is None else store.keys()
        if len(keys) != 1:
            raise InputError(f"`image` holds {len(keys)} images, and the dialog has no `image_id` to pick one by")
        return next(iter(keys))
