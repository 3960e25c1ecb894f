"""The tools that every task has."""

from thermos.tools.base import Tool
from thermos.tools.check_command import CHECK_COMMAND
from thermos.tools.edit_file import EDIT_FILE
from thermos.tools.list_files import LIST_FILES
from thermos.tools.read_file import READ_FILE
from thermos.tools.run_command import RUN_COMMAND
from thermos.tools.search import SEARCH
from thermos.tools.write_file import WRITE_FILE

CORE_TOOLS: tuple[Tool, ...] = (
    READ_FILE,
    LIST_FILES,
    SEARCH,
    WRITE_FILE,
    EDIT_FILE,
    RUN_COMMAND,
    CHECK_COMMAND,
)
