"""The definitions in a source file, with their lines."""

from importlib import import_module
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from thermos.tools.core.base import ToolError
from thermos.util.syntax_trees import parse_within

if TYPE_CHECKING:
    from tree_sitter import Node

_LONGEST_HEADING = 160
_MOST_SECONDS, _DEEPEST, _MOST_LOOSE_TOKENS = 3, 100, 5_000
_FUNCTION_VALUE = "value: [(arrow_function) (function_expression)]"
_SCRIPT = f"""(function_declaration) (generator_function_declaration) (class_declaration)
    (abstract_class_declaration) (method_definition) (interface_declaration) (enum_declaration)
    (type_alias_declaration) (internal_module) (function_signature)
    (variable_declarator {_FUNCTION_VALUE}) (public_field_definition {_FUNCTION_VALUE})
    (assignment_expression right: [(arrow_function) (function_expression)])"""
_TYPES = """(class_declaration) (interface_declaration) (enum_declaration) (record_declaration)
    (method_declaration) (constructor_declaration)"""
# By extensions: the grammar's package and function, and the nodes that are definitions.
_GRAMMARS = {
    "py pyi": ("python", "language", "(function_definition) (class_definition)"),
    "ts mts cts": ("typescript", "language_typescript", _SCRIPT),
    "tsx js jsx mjs cjs": ("typescript", "language_tsx", _SCRIPT),
    "go": ("go", "language", "(function_declaration) (method_declaration) (type_spec)"),
    "rs": (
        "rust",
        "language",
        """(function_item) (function_signature_item) (struct_item) (enum_item) (trait_item)
        (impl_item) (mod_item) (type_item) (macro_definition)""",
    ),
    "java": ("java", "language", _TYPES),
    "cs": ("c_sharp", "language", f"{_TYPES} (struct_declaration) (property_declaration)"),
    "c h cc cpp cxx hh hpp": (
        "cpp",
        "language",
        """(function_definition) (namespace_definition) (class_specifier body: (_))
        (struct_specifier body: (_)) (enum_specifier body: (_))
        (declaration declarator: (function_declarator))
        (field_declaration declarator: (function_declarator))""",
    ),
    "rb": ("ruby", "language", "(method) (singleton_method) (class) (module)"),
    "sh bash": ("bash", "language", "(function_definition)"),
}
_BY_EXTENSION = {each: grammar for names, grammar in _GRAMMARS.items() for each in names.split()}


def outline(text: str, shown: str) -> str:
    from tree_sitter import Language, Query, QueryCursor

    if not (grammar := _BY_EXTENSION.get(PurePosixPath(shown).suffix[1:].lower())):
        raise ToolError(f"There is no outline for {shown}. Search it, or read a part of it.")
    package, function, patterns = grammar
    language = Language(getattr(import_module(f"tree_sitter_{package}"), function)())
    if not (root := parse_within(language, text.encode("utf-8", "replace"), _MOST_SECONDS)):
        raise ToolError(f"{shown} takes over {_MOST_SECONDS} s to outline. Search it instead.")
    if _has_long_error(root):
        raise ToolError(f"Too much of {shown} cannot be parsed for an outline. Search it instead.")
    cursor = QueryCursor(Query(language, f"[{patterns}] @it"))
    cursor.set_max_start_depth(_DEEPEST)
    found = cursor.captures(root)
    lines = text.removesuffix("\n").split("\n")
    rows: dict[int, str] = {}
    for node in sorted(found.get("it", []), key=lambda each: each.start_byte):
        row = _naming_row(node)
        span = f"{node.start_point[0] + 1}-{min(node.end_point[0] + 1, len(lines))}"
        rows.setdefault(row, f"{span} {lines[row][:_LONGEST_HEADING].rstrip(' {:')}")
    return "\n".join([*rows.values(), f"[{len(rows)} definitions in {len(lines)} lines.]"])


def _has_long_error(root: "Node") -> bool:
    """A query takes quadratic time over the tokens that an error leaves side by side."""
    faulty = [root]
    for node in faulty:
        if node.is_error and node.child_count > _MOST_LOOSE_TOKENS:
            return True
        faulty += (child for child in node.children if child.has_error)
    return False


def _naming_row(node: "Node") -> int:
    """Annotations, or a return type, may come on the lines before."""
    name = node.child_by_field_name("name") or node.child_by_field_name("declarator") or node
    return name.start_point[0]
