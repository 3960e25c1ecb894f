"""Every tool of Thermos's own, in the order of the prompt."""

from thermos.tools.agent.ask_user import ASK_USER
from thermos.tools.agent.checklist import UPDATE_CHECKLIST
from thermos.tools.agent.generate_image import GENERATE_IMAGE
from thermos.tools.agent.load import LOAD
from thermos.tools.agent.remember import REMEMBER
from thermos.tools.agent.run_subagent import RUN_SUBAGENT
from thermos.tools.agent.search_history import SEARCH_HISTORY
from thermos.tools.agent.use_tool import USE_TOOL
from thermos.tools.browser.tool import BROWSER
from thermos.tools.files.apply_patch import APPLY_PATCH
from thermos.tools.files.edit_file import EDIT_FILE
from thermos.tools.files.list_files import LIST_FILES
from thermos.tools.files.read_file import READ_FILE
from thermos.tools.files.search.tool import SEARCH
from thermos.tools.files.write_file import WRITE_FILE
from thermos.tools.shell.check_command import CHECK_COMMAND
from thermos.tools.shell.run_command import RUN_COMMAND
from thermos.tools.web.web_fetch import WEB_FETCH
from thermos.tools.web.web_search import WEB_SEARCH

TOOLS = {
    tool.name: tool
    for tools in (
        (READ_FILE, LIST_FILES, SEARCH, WRITE_FILE, EDIT_FILE, RUN_COMMAND, CHECK_COMMAND),
        (APPLY_PATCH,),
        (ASK_USER, LOAD, SEARCH_HISTORY, USE_TOOL, RUN_SUBAGENT, UPDATE_CHECKLIST, REMEMBER),
        (WEB_SEARCH, WEB_FETCH, BROWSER, GENERATE_IMAGE),
    )
    for tool in tools
}
