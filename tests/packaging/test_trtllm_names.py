"""TensorRT-LLM's multicast calls reach devreg through libdevreg-trtllm.so, and only if the user asks for it."""

import shutil
import unittest
from pathlib import Path

from support import (
    CONSUMERS,
    DEFAULT,
    NEWEST,
    Toolchain,
    host_tree,
    link_flags,
    moved_prefix,
    new_folder,
    run,
)

CALLER = CONSUMERS / "mcast_caller.cpp"
NAMESPACES = ["-UHOST_WITHOUT_ABI_NAMESPACE", "-DHOST_WITHOUT_ABI_NAMESPACE"]


def caller_of_the_original(namespace: str, *first_libraries: str) -> Path:
    tree, compiler = host_tree("trtllm"), ["g++", "-O2", "-Icpp", namespace]
    original = "cpp/tensorrt_llm/common/mcastDevMemUtils.cpp"
    run(*compiler, "-shared", "-fPIC", original, "-o", "libtensorrt_llm.so", cwd=tree)
    libraries = [
        "-Wl,--no-as-needed",
        *first_libraries,
        "-L.",
        "-ltensorrt_llm",
        "-ldl",
        "-Wl,-rpath,$ORIGIN",
    ]
    run(*compiler, CALLER, *libraries, cwd=tree)
    return tree / "a.out"


class TrtllmNames(unittest.TestCase):
    def link_in_place_of_the_original(self, toolchain: Toolchain, namespace: str) -> None:
        project = shutil.copytree(CONSUMERS / "trtllm_names", new_folder() / "project")
        shutil.copy(CALLER, project)
        shutil.copytree(host_tree("trtllm") / "cpp/tensorrt_llm", project / "tensorrt_llm")
        app = toolchain.build(
            project, f"-DCMAKE_PREFIX_PATH={moved_prefix()}", f"-DCMAKE_CXX_FLAGS={namespace}"
        )
        self.assertEqual(run(app / "app"), "devreg\n")
        self.assertIn("calls devreg", run(moved_prefix() / "bin/devreg-swap", "check", app / "app"))

    def test_linking_in_place_of_the_original_with_gcc(self) -> None:
        self.link_in_place_of_the_original(DEFAULT, NAMESPACES[0])

    def test_linking_in_place_of_an_older_original_with_clang(self) -> None:
        self.link_in_place_of_the_original(NEWEST, NAMESPACES[1])

    def test_ld_preload_overrides_the_original_and_finds_libdevreg_beside_it(self) -> None:
        for namespace in NAMESPACES:
            # LD_PRELOAD splits at spaces, so the path is a relative one.
            program = caller_of_the_original(namespace)
            self.assertEqual(
                run(program, cwd=moved_prefix(), LD_PRELOAD="lib/libdevreg-trtllm.so"), "devreg\n"
            )

    def test_linking_libdevreg_first_leaves_an_unswapped_host_alone(self) -> None:
        for namespace in NAMESPACES:
            self.assertEqual(
                run(caller_of_the_original(namespace, *link_flags(moved_prefix()))), "original\n"
            )
