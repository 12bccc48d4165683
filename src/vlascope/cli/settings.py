"""Reads config as Snakemake does."""

from collections.abc import Sequence
from typing import Any

from snakemake.cli import parse_config
from snakemake.common.configfile import load_configfile
from snakemake.utils import update_config
from snakemake_interface_common.exceptions import WorkflowError

from vlascope.errors import ConfigError
from vlascope.workflow.home import DEFAULTS, home
from vlascope.workflow.validation import with_defaults


def read_config(files: Sequence[str], pairs: Sequence[str]) -> dict[str, Any]:
    overrides: dict[str, Any] = {}
    try:
        for part in (*map(load_configfile, files), parse_config(pairs)):
            update_config(overrides, part)
    except (OSError, ValueError, WorkflowError) as error:
        raise ConfigError(str(error)) from error
    return with_defaults(overrides, home() / DEFAULTS)
