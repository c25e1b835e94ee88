"""`devreg-swap undo`, after whatever the user and git have done to a swapped tree."""

import re
from pathlib import Path

from support import ROOT, host_tree, new_folder, run
from swap_support import GE_CMAKE, GE_HEADER, GE_SOURCE, SwapTest, append, contents, git, replace, swap

FIX = "// upstream's fix\n"


def swapped_tree() -> Path:
    tree = host_tree("ge")
    swap("apply", tree)
    return tree


def checkout() -> Path:
    """Its branch `upstream` is ahead, with a fix in the source file and a line in the build file."""
    tree = host_tree("ge")
    git(tree, "init", "--initial-branch=upstream")
    git(tree, "add", ".")
    git(tree, "commit", "--message=start")
    git(tree, "branch", "mine")
    append(tree / GE_SOURCE, FIX)
    replace(tree / GE_CMAKE, "file(", "# newer\nfile(")
    git(tree, "commit", "--all", "--message=fix")
    git(tree, "checkout", "mine")
    return tree


class Undo(SwapTest):
    def test_restores_odd_bytes_modes_and_a_deleted_file(self) -> None:
        tree = host_tree("ge")
        (tree / GE_SOURCE).write_bytes((tree / GE_SOURCE).read_bytes() + b"\r\n// \xff\0 no newline")
        (tree / GE_CMAKE).write_bytes((tree / GE_CMAKE).read_bytes().strip().replace(b"\n", b"\r\n"))
        (tree / GE_HEADER).chmod(0o444)
        before = contents(tree)
        swap("apply", tree)
        (tree / GE_SOURCE).unlink()
        swap("undo", tree)
        self.assertEqual(contents(tree), before)

    def test_with_no_swap(self) -> None:
        self.refuses("undo", host_tree("ge"), "not swapped")

    def test_an_edit_to_a_swapped_file_is_never_lost(self) -> None:
        for path in (GE_SOURCE, GE_HEADER):
            tree = swapped_tree()
            append(tree / path, "int mine;\n")
            self.refuses("undo", tree, f"{path} has changed", "--force")
            swap("undo", "--force", tree)
            self.assertIn("int mine;", (tree / path).read_text())

    def test_uncommitted_work_from_before_the_swap_comes_back(self) -> None:
        tree = checkout()
        append(tree / GE_SOURCE, "// mine\n")
        before = contents(tree)
        swap("apply", tree)
        git(tree, "commit", "--all", "--message=swap")
        swap("undo", tree)
        self.assertEqual(contents(tree), before)

    def test_an_edit_to_a_build_file_is_never_lost(self) -> None:
        tree = swapped_tree()
        replace(tree / GE_CMAKE, "REQUIRED", "REQUIRED PATHS /mine")
        self.refuses("undo", tree, f"lines in {GE_CMAKE} have changed")
        replace(tree / GE_CMAKE, "REQUIRED PATHS /mine", "REQUIRED")
        append(tree / GE_CMAKE, "# mine\n")
        swap("undo", tree)
        self.assertEqual((tree / GE_CMAKE).read_text(), (host_tree("ge") / GE_CMAKE).read_text() + "# mine\n")

    def test_a_forced_swaps_original_outlives_its_replacement(self) -> None:
        tree = host_tree("ge")
        upstream = (tree / GE_SOURCE).read_text()
        append(tree / GE_SOURCE, "int only_copy;\n")
        swap("apply", "--force", GE_SOURCE, tree)
        (tree / GE_SOURCE).write_text(upstream + FIX)
        self.assertIn(f"{GE_SOURCE}.before-devreg", swap("undo", tree))
        self.assertIn("only_copy", (tree / f"{GE_SOURCE}.before-devreg").read_text())


class AfterAPull(SwapTest):
    def is_upstreams(self, tree: Path) -> None:
        self.assertEqual(git(tree, "diff", "upstream"), "")
        self.assertEqual(git(tree, "ls-files", "--others"), "")

    def test_over_files_that_git_restored(self) -> None:
        tree = checkout()
        swap("apply", tree)
        git(tree, "checkout", GE_SOURCE, GE_CMAKE)
        git(tree, "merge", "upstream")
        self.assertIn(f"kept {GE_SOURCE}", swap("undo", tree))
        self.is_upstreams(tree)

    def test_that_kept_the_swapped_file(self) -> None:
        tree = checkout()
        swap("apply", tree)
        git(tree, "stash")
        git(tree, "merge", "upstream")
        git(tree, "checkout", "stash", "--", GE_SOURCE)
        swap("undo", tree)
        self.is_upstreams(tree)

    def test_into_a_committed_swap(self) -> None:
        tree = checkout()
        swap("apply", tree)
        git(tree, "commit", "--all", "--message=swap")
        git(tree, "merge", "--strategy-option=ours", "upstream")
        swap("undo", tree)
        self.is_upstreams(tree)

    def test_that_deleted_the_file(self) -> None:
        tree = checkout()
        git(tree, "checkout", "upstream")
        swap("apply", tree)
        git(tree, "rm", "--cached", GE_SOURCE)
        git(tree, "commit", "--message=gone")
        swap("undo", tree)
        self.is_upstreams(tree)

    def test_with_a_conflict(self) -> None:
        tree = swapped_tree()
        append(tree / GE_SOURCE, "<<<<<<< Updated upstream\n")
        self.refuses("undo", tree, "Delete it to get the host's version")

    def test_a_committed_swap_with_no_pull_is_simply_undone(self) -> None:
        tree = checkout()
        before = contents(tree)
        swap("apply", tree)
        git(tree, "commit", "--all", "--message=swap")
        swap("undo", tree)
        self.assertEqual(contents(tree), before)


def clone(tree: Path, *options: str) -> Path:
    folder = new_folder()
    git(folder, "clone", *options, tree.as_uri(), ".")
    return folder


def committed_swap() -> Path:
    tree = checkout()
    swap("apply", tree)
    git(tree, "commit", "--all", "--message=swap")
    return tree


class WithoutTheSavedOriginals(SwapTest):
    def undoes(self, tree: Path, to: str) -> None:
        swap("undo", tree)
        self.assertEqual(git(tree, "diff", to), "")
        swap("apply", tree)

    def test_in_a_clone_a_work_tree_and_a_cleaned_tree(self) -> None:
        first, work_tree, cleaned = committed_swap(), new_folder(), checkout()
        git(first, "worktree", "add", "--detach", str(work_tree))
        swap("apply", cleaned)
        git(cleaned, "clean", "-xdf")
        for tree, to in ((clone(first), "HEAD~"), (work_tree, "HEAD~"), (cleaned, "HEAD")):
            self.refuses("apply", tree, "run 'devreg-swap undo' first")
            self.undoes(tree, to)

    def test_after_a_merge_that_discarded_upstreams_fix(self) -> None:
        first = committed_swap()
        git(first, "merge", "--strategy-option=ours", "upstream")
        self.undoes(clone(first), "origin/upstream")

    def test_a_committed_edit_is_not_dropped(self) -> None:
        first = committed_swap()
        append(first / GE_HEADER, "int mine;\n")
        git(first, "commit", "--all", "--message=edit")
        tree = clone(first)
        self.refuses("undo", tree, f"{GE_HEADER} has changed")
        (tree / GE_HEADER).unlink()
        self.undoes(tree, "HEAD~2")

    def test_a_shallow_clone_is_told_what_to_fetch(self) -> None:
        tree = clone(committed_swap(), "--depth=1")
        self.refuses("undo --force", tree, "git fetch --unshallow")
        git(tree, "fetch", "--unshallow")
        self.undoes(tree, "HEAD~")

    def test_with_crlf_line_endings(self) -> None:
        tree = clone(committed_swap(), "--config=core.autocrlf=true")
        self.undoes(tree, "HEAD~")
        self.assertIn(b"\r\n", (tree / f".devreg-swap/{GE_HEADER}.original").read_bytes())

    def test_after_the_hosts_formatters(self) -> None:
        tree = committed_swap()
        (tree / GE_HEADER).write_text(re.sub(r"(\w)([*&]) ", r"\1 \t\2", (tree / GE_HEADER).read_text()))
        replace(tree / GE_CMAKE, " CONFIG REQUIRED", "\n    CONFIG\n    REQUIRED")
        git(tree, "commit", "--all", "--message=format")
        self.undoes(clone(tree), "HEAD~2")
        self.undoes(tree, "HEAD~2")


class ByAnEarlierRelease(SwapTest):
    """Each archive has trees in before/, and in swapped/ what that release's own command made of them."""

    def trees(self) -> list[tuple[Path, Path]]:
        pairs = []
        for release in (ROOT / "tests/releases").glob("*.*.*"):
            folder = new_folder()
            run("tar", "-xf", release / "swaps.tar.gz", "--no-same-owner", cwd=folder)
            pairs += [(tree, folder / "swapped" / tree.name) for tree in (folder / "before").iterdir()]
        self.assertTrue(pairs)
        return pairs

    def test_where_it_was_made(self) -> None:
        for before, swapped in self.trees():
            swap("undo", swapped)
            run("diff", "--recursive", before, swapped)

    def test_in_a_clone(self) -> None:
        for before, swapped in self.trees():
            repository = new_folder()
            git(repository, "init")
            # GE's history has the header that 0.2.0 adds to the successor, and then its deletion.
            ancestors = [before.with_name("ge")] if before.name == "ge-successor" else []
            for tree in (*ancestors, before, swapped):
                git(repository, f"--work-tree={tree}", "add", "--all")
                git(repository, "rm", "-r", "--cached", "--ignore-unmatch", ".devreg-swap")
                git(repository, "commit", f"--message={tree.parent.name}")
            tree = clone(repository)
            swap("undo", tree)
            self.assertEqual(git(tree, "diff", "HEAD~"), "")
