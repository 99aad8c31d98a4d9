"""What can be checked by reading the pages."""

import json
import re

import pytest

from tests.docs.pages import PAGES, ROOT, blocks_of, prose_of

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors_of(target))


@each_page
def test_relative_links_and_anchors_resolve(page):
    links = re.findall(r"\]\((?!\w+:)([^)\s]+)", prose_of(page))
    assert [link for link in links if not resolves(link, page)] == []


@each_page
def test_no_block_escapes_the_tests_by_its_language(page):
    assert {block.language for block in blocks_of(page)} <= {"bash", "python", "json", "text"}


def test_json_blocks_parse():
    parsed = [json.loads(block.code) for page in PAGES for block in blocks_of(page, "json")]
    assert parsed and all(parsed)


def test_the_blocks_that_make_an_environment_are_those_that_ci_and_the_install_test_cover():
    install, tests = (block.code.strip() for page in PAGES for block in blocks_of(page) if block.makes_environment)
    assert install == 'python3.14 -m venv .venv && .venv/bin/pip install -e ".[app]" && source .venv/bin/activate'
    assert f"{tests} || exit 1" in (ROOT / ".ci/run").read_text().splitlines()
