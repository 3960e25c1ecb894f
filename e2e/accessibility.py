"""Runs axe-core in the panel."""

from e2e.code_server import ROOT

AXE = ROOT / "extension/node_modules/axe-core/axe.min.js"
SERIOUS = """async () => (await axe.run({ resultTypes: ["violations"] })).violations
    .filter(({ impact }) => ["serious", "critical"].includes(impact))
    .flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`))
"""


def serious_findings(window):
    body = window.panel.locator("body")
    if not body.evaluate("() => 'axe' in window"):
        body.evaluate(f"() => {{ {AXE.read_text('utf-8')} }}")
        # The page is transparent, and axe would take what is behind it for white.
        body.evaluate("({ style }) => style.background = 'var(--vscode-sideBar-background)'")
    return body.evaluate(SERIOUS)
