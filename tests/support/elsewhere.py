"""A user's family of policies, which needs an environment that nobody has made."""

from vlascope.policies.openvla.checkpoint import OpenVLACheckpoint


class Elsewhere(OpenVLACheckpoint):
    environment = "elsewhere"
