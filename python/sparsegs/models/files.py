"""Saving and reading fitted models, and the classes that their files may hold."""

import os
from dataclasses import replace

from ..data.calls import Calls, Reading
from ..data.design import Covariate, FixedEffects
from ..data.identity import Roster
from ..data.linkage import Panel, Sketch
from ..data.markers import MarkerMap
from ..data.pedigree import Pedigree
from ..mixed.background import Background
from ..mixed.encoding import Encoding
from ..mixed.given import MatrixPredictor, TrainingColumns
from ..mixed.joint.background import JointBackground
from ..mixed.joint.noise import CellNoise
from ..mixed.joint.relatives import JointRelatives
from ..mixed.joint.reliability import CanonicalReliability, ExactReliability, MeanFieldReliability
from ..mixed.joint.variances import GivenJointVariances, JointVariances
from ..mixed.predictors import Component, MarkerPredictor
from ..mixed.relatives.relatives import Relatives
from ..mixed.reliability import Reliability
from ..mixed.variances import GivenVariances, Variances
from ..sparse.blend import SparseParts
from ..sparse.branch_inputs import BranchInputs
from ..sparse.gains import Gain
from ..sparse.networks import Branch, Network
from ..sparse.windows import Windows
from ..storage.files import read_file, write_file
from .classes import Classes
from .joint_mixed_model import JointMixedModel
from .joint_model import JointEffectsModel
from .joint_pedigree_model import JointPedigreeModel
from .marker_effects import EffectsModel
from .mixed_model import BlendedModel, MixedModel
from .model import Model
from .network_model import ExtendedModel, NetworkModel
from .pedigree_model import BlendedPedigreeModel, PedigreeModel
from .trial import try_out

# Stored by name, as are their fields. Renaming either needs a new format version and an upgrade.
CLASSES = (
    *(BlendedModel, EffectsModel, ExtendedModel, MixedModel, NetworkModel),
    *(Calls, Covariate, FixedEffects, MarkerMap, Panel, Reading, Roster, Sketch),
    *(Background, Component, Encoding, GivenVariances, MarkerPredictor, MatrixPredictor),
    *(BlendedPedigreeModel, Pedigree, PedigreeModel, Relatives),
    *(Reliability, TrainingColumns, Variances),
    Classes,
    *(Branch, BranchInputs, Network, SparseParts, Windows),
    *(JointBackground, JointEffectsModel, JointMixedModel, JointVariances, GivenJointVariances),
    *(CellNoise, ExactReliability, Gain, MeanFieldReliability),
    *(CanonicalReliability, JointPedigreeModel, JointRelatives),
)


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    """Writes the model; for its owner only if it holds training individuals."""
    private = model.holds_individuals()
    model = replace(
        model, notes_=[], abilities_=None, outliers_=model.outliers_ if private else None
    )
    model.linkage = model.settled_linkage()
    write_file(model, CLASSES, path, private)


def read_model(path: str | os.PathLike[str]) -> Model:
    """The plain model in a file. A damaged, truncated or newer file raises ValueError."""
    return read_file(path, CLASSES, try_out)
