"""Loading a bundle's models and kernels."""

import platform

from .. import kernels
from ..backends import Model, load_model
from ..coded_model import decode_model
from ..preflight import find_missing_features
from ..text.vocabulary import HashedVocabulary
from .directory import BundleDirectory


class Bundle(BundleDirectory):
    """A bundle whose contents can be loaded into this process."""

    def load_kernels(self) -> None:
        """Load the compiled kernels if they match this source code and this CPU; otherwise numba is used."""
        library = self.manifest.kernels
        target = self.manifest.target
        matches_platform = (target.system, target.machine) == (platform.system(), platform.machine())
        matches_source = library.digest == kernels.compute_source_digest() and not self.is_models_only
        if matches_platform and matches_source and not find_missing_features(target.features):
            self.read_file(library.file)  # Verifies the digest before any of its code runs.
            kernels.load_library((self.path / library.file).resolve())

    def load_models(self, task: str, threads: int) -> list[Model]:
        """Load the parts of the model for `task`, "detector" or "recognizer", in execution order."""
        settings = self.manifest.target.get_backend_settings(threads)
        return [
            load_model(self.manifest.get_backend(task), decode_model(self.read_file(name)), settings)
            for name in self.manifest.models[task].files
        ]

    def load_vocabulary(self) -> HashedVocabulary | None:
        """Load the words that the recognizer favors, if the bundle has any."""
        name = self.manifest.vocabulary
        return HashedVocabulary(self.read_file(name)) if name else None
