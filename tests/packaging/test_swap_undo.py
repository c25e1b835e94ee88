"""`devreg-swap undo`, after whatever the user and git have done to a swapped tree."""

import re
import shlex
import shutil
from pathlib import Path

from support import host_tree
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

    def undoes_a_swap_that_lists(self, **lists: list[str]) -> None:
        """Writes the saved originals as an earlier release did, without today's command."""
        tree = checkout()
        before, saved = contents(tree), tree / ".devreg-swap"
        (saved / "runtime/om2").mkdir(parents=True)
        for name, paths in lists.items():
            (saved / name).write_text("".join(f"{path}\n" for path in paths))
            for path in paths:
                if name != "added":
                    shutil.copy(tree / path, saved / f"{path}.original")
                (tree / path).write_text("#include <devreg/var.hpp>\n")
                shutil.copy(tree / path, saved / f"{path}.swapped")
        if "edited" in lists:
            (saved / "commit").write_text(git(tree, "rev-parse", "HEAD").strip())
            (saved / "cmake-package").symlink_to("/an/installation/that/is/gone")
        swap("undo", tree)
        self.assertEqual(contents(tree), before)

    def test_a_swap_by_version_0_1_0(self) -> None:
        self.undoes_a_swap_that_lists(files=[GE_HEADER, GE_SOURCE])

    def test_a_swap_by_version_0_2_0(self) -> None:
        self.undoes_a_swap_that_lists(files=[GE_HEADER, GE_SOURCE], added=["added.h"], edited=[GE_CMAKE])

    def test_with_no_swap(self) -> None:
        self.refuses("undo", host_tree("ge"), "not swapped")

    def test_an_edit_to_a_swapped_file_is_never_lost(self) -> None:
        for path, kept in ((GE_SOURCE, ""), (GE_HEADER, "#include <devreg/var.hpp>\n")):
            tree = swapped_tree()
            (tree / path).write_text(f"{kept}int mine;\n")
            self.refuses("undo", tree, f"{path} has changed", "--force")
            swap("undo", "--force", tree)
            self.assertIn("int mine;", (tree / path).read_text())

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
        swap("apply", "--force", tree)
        (tree / GE_SOURCE).write_text(upstream + FIX)
        self.assertIn(f"{GE_SOURCE}.before-devreg", swap("undo", tree))
        self.assertIn("only_copy", (tree / f"{GE_SOURCE}.before-devreg").read_text())


class AfterAPull(SwapTest):
    def undo_as_advised(self, tree: Path) -> None:
        [advice] = re.findall(r"`git (.*?)`", self.refuses("undo", tree, "git has a newer"))
        git(tree, *shlex.split(advice))
        swap("undo", tree)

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
        self.undo_as_advised(tree)
        self.is_upstreams(tree)

    def test_into_a_committed_swap(self) -> None:
        tree = checkout()
        swap("apply", tree)
        git(tree, "commit", "--all", "--message=swap")
        git(tree, "merge", "--strategy-option=ours", "upstream")
        self.undo_as_advised(tree)
        self.is_upstreams(tree)

    def test_that_deleted_the_file(self) -> None:
        tree = checkout()
        git(tree, "checkout", "upstream")
        swap("apply", tree)
        git(tree, "rm", "--cached", GE_SOURCE)
        git(tree, "commit", "--message=gone")
        [advice] = re.findall(r"`(.*?)`", self.refuses("undo", tree, "git has"))
        self.assertEqual(advice, f"rm {GE_SOURCE}")
        (tree / GE_SOURCE).unlink()
        swap("undo", tree)
        self.is_upstreams(tree)

    def test_with_a_conflict(self) -> None:
        tree = swapped_tree()
        append(tree / GE_SOURCE, "<<<<<<< Updated upstream\n")
        self.refuses("undo", tree, "Resolve it with the host's version")

    def test_a_committed_swap_with_no_pull_is_simply_undone(self) -> None:
        tree = checkout()
        before = contents(tree)
        swap("apply", tree)
        git(tree, "commit", "--all", "--message=swap")
        swap("undo", tree)
        self.assertEqual(contents(tree), before)
