"""The errors whose message is written for the user."""


class VlascopeError(Exception):
    """Names a cause and, where there is one, the remedy."""


class ConfigError(VlascopeError):
    """The settings cannot be run as written."""


class CheckpointError(VlascopeError):
    """A checkpoint is missing, incomplete or not what it says it is."""


class SimulatorError(VlascopeError):
    """A simulator could not start, crashed or hung. Never a failure of the policy."""


class MachineError(VlascopeError):
    """The machine lacks something: memory, disk or a working GPU."""


class TapError(VlascopeError):
    """A site does not exist, or its hook did not fire exactly as planned."""


class StoreError(VlascopeError):
    """A stored result is missing, damaged or of an unknown format."""


class DataError(VlascopeError, ValueError):
    """The data cannot support the analysis that was asked for."""


class TooFewEpisodesError(DataError):
    """The data is sound, but too little of it bears on the question. A study reports this as inconclusive."""


class HubError(CheckpointError):
    """The hub could not be reached, or did not give a checkpoint."""


class GateError(VlascopeError):
    """A pilot fell far below the success rate that config expects."""


class UnsupportedError(ConfigError):
    """An experiment cannot support one of its studies. The message ends the sentence "It cannot run, because"."""
