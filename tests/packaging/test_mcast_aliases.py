"""TensorRT-LLM's multicast calls reach devreg with no change to their source."""

import unittest

from support import CONSUMERS, host_tree, link_flags, moved_prefix, need, run

CALLER = CONSUMERS / "mcast_caller.cpp"
NAMESPACES: list[list[str]] = [[], ["-DHOST_WITHOUT_ABI_NAMESPACE"]]


class McastAliases(unittest.TestCase):
    def link_only(self, compiler: str) -> None:
        need(compiler)
        tree, prefix = host_tree("trtllm"), moved_prefix()
        for namespace in NAMESPACES:
            run(compiler, "-std=c++17", "-Icpp", *namespace, CALLER, *link_flags(prefix), "-ldl", cwd=tree)
            self.assertEqual(run(tree / "a.out"), "devreg\n")
            self.assertIn("calls devreg", run(prefix / "bin/devreg-swap", "check", tree / "a.out"))

    def test_linking_in_place_of_the_original_with_gcc(self) -> None:
        self.link_only("g++")

    def test_linking_in_place_of_the_original_with_clang(self) -> None:
        self.link_only("clang++")

    def test_ld_preload_overrides_the_original(self) -> None:
        tree, original = host_tree("trtllm"), "cpp/tensorrt_llm/common/mcastDevMemUtils.cpp"
        for namespace in NAMESPACES:
            compiler = ["g++", "-O2", "-Icpp", *namespace]
            run(*compiler, "-shared", "-fPIC", original, "-o", "libtensorrt_llm.so", cwd=tree)
            run(*compiler, CALLER, "-L.", "-ltensorrt_llm", "-ldl", "-Wl,-rpath,$ORIGIN", cwd=tree)
            self.assertEqual(run(tree / "a.out"), "original\n")
            # LD_PRELOAD splits at spaces, so the folder goes in LD_LIBRARY_PATH.
            output = run(tree / "a.out", LD_PRELOAD="libdevreg.so.0", LD_LIBRARY_PATH=moved_prefix() / "lib")
            self.assertEqual(output, "devreg\n")
