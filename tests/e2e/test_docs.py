import re

from tests.e2e.program import ROOT, release


def test_the_table_of_ops_is_what_the_registry_prints():
    assert (ROOT / "docs/ops.md").read_text().endswith("\n\n" + release("doctor", "--ops").stdout)


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\(([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
