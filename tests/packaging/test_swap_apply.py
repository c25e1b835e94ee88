"""`devreg-swap apply`, on stand-ins for the three hosts' trees."""

import re
import shutil

from support import host_tree, moved_prefix, run
from swap_support import (
    DNNL_HEADER,
    GE_HEADER,
    GE_SOURCE,
    MCAST,
    SHARED_OWNER,
    SwapTest,
    append,
    contents,
    replace,
    shared_prefix,
    swap,
)


class Versions(SwapTest):
    def test_comments_white_space_and_line_endings_do_not_count(self) -> None:
        tree = host_tree("ge")
        text = (tree / GE_SOURCE).read_text().replace("addr = this;", "addr/* it's \" */=\\\n\tthis ; // {")
        (tree / GE_SOURCE).write_bytes(
            b"\xef\xbb\xbf// \xff\r\n" + text.replace("\n", "\r\n").encode().strip()
        )
        self.assertIn(f"swapped {GE_SOURCE}", swap("apply", tree))

    def test_every_change_to_the_code_counts(self) -> None:
        for old, new in (
            ('"original"', '"original "'),
            ('"original"', '"original/**/"'),
            ("addr = this;", "// \\\n addr = this;"),
            ("size == 0", "size = = 0"),
            ("#include <cstdio>\n\n", "#include <cstdio> "),
        ):
            tree = host_tree("ge")
            replace(tree / GE_SOURCE, old, new)
            self.refuses("apply", tree, "om2_var_manager.cc is not a version that devreg knows")

    def test_a_fork_is_told_what_differs_and_can_force_the_swap(self) -> None:
        tree = host_tree("dnnl")
        replace(
            tree / DNNL_HEADER, "  std::map<void*", "  bool is_mapped() const;  // \x1b[2J\n  std::map<void*"
        )
        replace(tree / DNNL_HEADER, "    entries[ptr] = {run};\n", "")
        before = contents(tree)
        added = r"added: bool is_mapped() const;  // \x1b[2J"
        self.refuses(
            "apply",
            tree,
            "Against the stand-in",
            added,
            "statement(s) removed",
            "--force memory_map_manager.hpp",
        )
        self.assertIn(added, swap("apply", "--force", DNNL_HEADER, tree))
        swap("undo", tree)
        self.assertEqual(contents(tree), before)

    def test_forcing_one_file_does_not_force_another(self) -> None:
        tree = host_tree("ge")
        append(tree / GE_HEADER, "int mine();\n")
        append(tree / GE_SOURCE, "int mine() { return 1; }\n")
        self.refuses("apply --force om2_var_manager.h", tree, "add --force om2_var_manager.cc;")
        self.refuses("apply --force var_manager.h", tree, "names none of the files")
        swap("apply", "--force", "om2_var_manager.h", "--force", tree / GE_SOURCE, tree)

    def test_beside_the_namespace_macros_includes_and_nesting_do_not_count(self) -> None:
        for inside, status in (("", 0), ('#include "more.inl"\n', 1), ("int more;\n", 1)):
            tree = host_tree("trtllm")
            [header] = tree.rglob("cubinObj.h")
            replace(header, "#include <string>", '#include "tensorrt_llm/common/config.h"')
            replace(header, "namespace kernels::jit {\n", f"namespace kernels {{ namespace jit {{\n{inside}")
            replace(header, "TRTLLM_NAMESPACE_END", "}\nTRTLLM_NAMESPACE_END")
            swap("apply", tree, status=status)

    def test_a_ge_beta_is_told_that_the_header_would_not_compile(self) -> None:
        tree = host_tree("ge")
        append(tree / GE_SOURCE, "int rtMalloc();\n")
        (tree / "runtime/om2/om2_malloc_helper.h").unlink()
        self.refuses("apply", tree, "rtMalloc", "lacks runtime/om2/om2_malloc_helper.h")

    def test_the_shipped_table_does_not_know_the_stand_ins(self) -> None:
        self.assertIn(
            "Against oneDNN 3", run(moved_prefix() / "bin/devreg-swap", "apply", host_tree("dnnl"), status=1)
        )


class Trees(SwapTest):
    def test_an_unknown_tree(self) -> None:
        self.refuses("apply", host_tree("ge") / "runtime", "not the top folder")

    def test_a_missing_file(self) -> None:
        tree = host_tree("ge")
        (tree / GE_SOURCE).unlink()
        self.refuses("apply", tree, "om2_var_manager.cc is missing")

    def test_a_tensorrt_llm_from_before_multicast(self) -> None:
        tree = host_tree("trtllm")
        (tree / f"{MCAST}.h").unlink()
        (tree / f"{MCAST}.cpp").unlink()
        self.assertNotIn("mcast", swap("apply", tree))

    def test_a_ge_with_the_successor_class_is_told_of_the_edit_and_of_its_undoing(self) -> None:
        tree = host_tree("ge")
        (tree / GE_HEADER).rename(tree / "runtime/om2/om2_rt_var_manager.h")
        (tree / GE_SOURCE).unlink()
        replace(tree / "runtime/om2/loader.cc", "om2_var_manager.h", "om2_rt_var_manager.h")
        before = contents(tree)
        self.assertIn("hosts/ge.md", swap("apply", tree))
        self.assertNotIn("still uses devreg", swap("undo", tree))
        self.assertEqual(contents(tree), before)
        swap("apply", tree)
        append(tree / "runtime/om2/loader.cc", "#include <devreg/compat/ge/om2_var_manager.h>\n")
        self.assertIn("runtime/om2/loader.cc still uses devreg", swap("undo", tree))

    def test_the_route_alone_changes_no_source_and_so_takes_any_version(self) -> None:
        tree = host_tree("trtllm")
        (tree / f"{MCAST}.h").write_text(SHARED_OWNER)
        before = contents(tree)
        self.assertNotIn("swapped", swap("apply", "--only", "route", tree))
        swap("undo", tree)
        self.assertEqual(contents(tree), before)

    def test_a_tensorrt_llm_that_does_not_link_nvrtc_gets_no_route(self) -> None:
        tree = host_tree("trtllm")
        replace(tree / "cpp/CMakeLists.txt", "NVRTC_LIB", "OTHER_LIB")
        self.refuses("apply --only route", tree, "cannot be routed")
        self.assertIn("cannot be routed", swap("apply", tree))
        self.assertNotIn("devreg_route_nvrtc", (tree / "cpp/tensorrt_llm/CMakeLists.txt").read_text())

    def test_a_second_swap(self) -> None:
        tree = host_tree("dnnl")
        swap("apply", tree)
        self.refuses("apply", tree, "swapped already")

    def test_a_header_that_was_swapped_by_hand(self) -> None:
        tree = host_tree("ge")
        shutil.copy(shared_prefix() / "include/devreg/compat/ge/om2_var_manager.h", tree / GE_HEADER)
        self.refuses("apply", tree, "devreg's already")

    def test_shared_ptr_owners_unless_multicast_is_kept(self) -> None:
        tree = host_tree("trtllm")
        (tree / f"{MCAST}.h").write_text(SHARED_OWNER)
        self.refuses("apply --force mcastDevMemUtils.h", tree, "shared_ptr", "--keep-mcast")
        original = (tree / f"{MCAST}.cpp").read_bytes()
        self.assertIn("cubinObj.cpp", swap("apply", "--keep-mcast", tree))
        self.assertEqual((tree / f"{MCAST}.cpp").read_bytes(), original)

    def test_a_changed_multicast_signature_is_refused_and_does_not_compile_if_forced(self) -> None:
        tree, caller = host_tree("trtllm"), "cpp/tensorrt_llm/thop/allreduceOp.cpp"
        replace(tree / f"{MCAST}.h", "McastDeviceMemory* find", "std::optional<McastDeviceMemory> find")
        replace(tree / caller, "(workspace)->", "(workspace).value().")
        self.refuses("apply", tree, "mcastDevMemUtils.h is not a version that devreg knows")
        swap("apply", "--force", f"{MCAST}.h", tree)
        compiler = ["g++", "-fsyntax-only", "-Icpp", f"-I{shared_prefix()}/include"]
        self.assertRegex(run(*compiler, caller, cwd=tree, status=1), "error: request for member .value")

    def test_the_multicast_class_is_replaced_only_on_request(self) -> None:
        tree = host_tree("trtllm")
        before = contents(tree)
        self.assertNotIn("mcastDeviceMemory", swap("apply", tree))
        swap("undo", tree)
        swap("apply", "--with", "mcast-memory", tree)
        self.assertIn("<devreg/", (tree / "cpp/tensorrt_llm/runtime/mcastDeviceMemory.h").read_text())
        self.assertNotIn("checkpoint", (tree / "cpp/tensorrt_llm/runtime/mcastDeviceMemory.cpp").read_text())
        swap("undo", tree)
        self.assertEqual(contents(tree), before)
        swap("apply", "--with", "mcast-memory", "--keep-mcast", tree, status=2)
        self.refuses("apply --with mcast-memory --only route", tree, "needs the registries")
        self.refuses("apply --with mcast-memory", host_tree("ge"), "this is GE")

    def test_bad_usage_has_a_status_of_its_own(self) -> None:
        for words in ([], ["apply"], ["check"], ["undo", "a", "b"], ["apply", "--with", "nothing", "."]):
            self.assertIn("usage", swap(*words, status=2))
        self.assertIn("usage", swap("help"))


class BuildFiles(SwapTest):
    def test_an_unknown_build_is_left_alone_and_the_lines_are_printed(self) -> None:
        tree = host_tree("trtllm")
        replace(
            tree / "cpp/tensorrt_llm/CMakeLists.txt", "add_subdirectory(common)", "# add_subdirectory(common)"
        )
        output = swap("apply", tree)
        self.assertNotIn("edited", output)
        for text in ("swapped", "find_package(devreg", "In setup.py, after"):
            self.assertIn(text, output)

    def test_one_unknown_build_file_does_not_stop_the_others(self) -> None:
        tree = host_tree("trtllm")
        (tree / "setup.py").unlink()
        output = swap("apply", tree)
        self.assertIn("edited scripts/build_wheel.py", output)
        self.assertEqual(re.findall(r"^In (\S+),", output, re.MULTILINE), ["setup.py"])
