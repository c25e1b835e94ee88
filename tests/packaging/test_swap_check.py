"""`devreg-swap check`, on binaries that are wrong in one way each."""

import shutil
import unittest
from pathlib import Path

from support import HOSTS, Word, host_tree, link_flags, moved_prefix, new_folder, run
from swap_support import GE_SOURCE, SHARED_OWNER, swap

LIBRARY = "lib/libdevreg.so.0"
TRTLLM_LIBRARY = "lib/libdevreg-trtllm.so"
CXX_CALLER = """namespace tensorrt_llm::common { void* findMcastDevMemBuffer(void*); }
void* use() { return tensorrt_llm::common::findMcastDevMemBuffer(nullptr); }
"""


def compiled(source: str, *flags: Word) -> Path:
    folder = new_folder()
    (folder / "file.cpp").write_text(source)
    run("g++", "-std=c++17", "-shared", "-fPIC", "file.cpp", *flags, "-o", "libhost.so", cwd=folder)
    return folder / "libhost.so"


def caller(run_path: Word, function: str = "memory_map_manager_map") -> Path:
    """A stripped library, alone in its folder."""
    source = f'extern "C" void {function}(); void use() {{ {function}(); }}'
    flags: list[Word] = ["-s", "-Wl,--no-as-needed", moved_prefix() / LIBRARY]
    return compiled(source, *flags, *([f"-Wl,-rpath,{run_path}"] if run_path else []))


class Originals(unittest.TestCase):
    def test_catches_a_half_swapped_ge_that_links_and_runs_even_if_it_is_stripped(self) -> None:
        tree, shim = host_tree("ge"), new_folder()
        shutil.copytree(moved_prefix() / "include/devreg/compat/ge", shim / "runtime/om2")
        test = shutil.move(tree / "tests/ge/ut/ge/loader_test.cc", shim)
        sources: list[Word] = [test, "device.cc", "runtime/om2/loader.cc", GE_SOURCE]
        flags = ["-std=c++17", "-fvisibility=hidden", "-I.", "-Iruntime/om2"]
        run("g++", *flags, *sources, *link_flags(moved_prefix()), cwd=tree)
        self.assertEqual(run(tree / "a.out"), "original\n")
        run("g++", *flags, "-c", "runtime/om2/loader.cc", cwd=tree)
        run("strip", "a.out", "-o", "stripped", cwd=tree)
        for name in ("a.out", "stripped", "loader.o"):
            report = swap("check", tree / name, status=1)
            self.assertIn("uses the original om2_var_manager", report)
            self.assertEqual(": calls devreg" in report, name != "loader.o")

    def test_finds_the_other_originals_in_stripped_libraries(self) -> None:
        for name, source in {
            "cubinObjRegistry": 'char const* file = "jit/cubinObjRegistry.h";',
            "cubinObj": 'char const* file = "jit/cubinObj.cpp";',
            "memory_map_manager": "namespace xpu { struct usm_memory_storage_t { virtual void f() {} } s; }",
        }.items():
            self.assertIn(f"uses the original {name}:", swap("check", compiled(source, "-s"), status=1))

    def test_finds_the_original_multicast_class_only_if_that_was_swapped(self) -> None:
        source = HOSTS / "trtllm/cpp/tensorrt_llm/runtime/mcastDeviceMemory.cpp"
        files = [compiled("", source, "-s"), caller("")]
        swap("check", *files)
        report = swap("check", "--with", "mcast-memory", *files, status=1)
        self.assertIn("uses the original mcastDeviceMemory", report)

    def test_names_the_shared_ptr_hazard_even_in_a_stripped_library(self) -> None:
        self.assertIn("would corrupt", swap("check", compiled(SHARED_OWNER, "-s"), status=1))

    def test_finds_a_caller_of_the_cxx_names_that_only_libdevreg_would_serve(self) -> None:
        library = compiled(CXX_CALLER, "-Wl,--no-as-needed", *link_flags(moved_prefix()))
        self.assertIn("swap and build again, or link libdevreg-trtllm.so", swap("check", library, status=1))

    def test_fails_if_nothing_calls_devreg(self) -> None:
        files = [compiled("int unrelated;"), moved_prefix() / "lib/libdevreg.so"]
        self.assertIn("none of these files calls devreg", swap("check", *files, status=1))

    def test_fails_on_a_file_that_is_no_binary(self) -> None:
        self.assertIn("cannot read the symbols", swap("check", __file__, status=1))
        self.assertIn("does not exist", swap("check", new_folder() / "absent", status=1))
        wheel = shutil.copy(__file__, new_folder() / "broken.whl")
        self.assertIn("cannot unpack", swap("check", wheel, status=1))


class Loading(unittest.TestCase):
    def test_a_path_into_the_prefix_serves_a_build_but_not_a_shipment(self) -> None:
        library = caller(moved_prefix() / "lib")
        self.assertIn("loads only while", swap("check", library))
        self.assertIn("no libdevreg.so.0 is shipped", swap("check", library.parent, status=1))
        shutil.copy(moved_prefix() / LIBRARY, library.parent)
        self.assertIn("run path lacks $ORIGIN", swap("check", library.parent, status=1))

    def test_a_path_into_a_prefix_that_is_gone(self) -> None:
        self.assertIn("does not load", swap("check", caller(new_folder() / "gone"), status=1))

    def test_a_link_into_the_prefix_is_no_copy(self) -> None:
        folder = caller("$ORIGIN").parent
        (folder / "libdevreg.so.0").symlink_to(moved_prefix() / LIBRARY)
        self.assertIn("no libdevreg.so.0 is shipped", swap("check", folder, status=1))

    def test_a_host_that_links_the_cxx_names_must_ship_both_libraries(self) -> None:
        folder = compiled(CXX_CALLER, moved_prefix() / TRTLLM_LIBRARY, "-Wl,-rpath,$ORIGIN").parent
        for library in (TRTLLM_LIBRARY, LIBRARY):
            self.assertIn(f"no {Path(library).name} is shipped", swap("check", folder, status=1))
            shutil.copy(moved_prefix() / library, folder)
        self.assertEqual(swap("check", folder), f"{folder}/libhost.so: calls devreg\n")

    def test_a_host_that_routes_a_static_nvrtc_must_ship_its_copy(self) -> None:
        source = 'extern "C" void devreg_route_compile(const char*); void use() { devreg_route_compile("libhost-nvrtc.so"); }'
        library = compiled(source, moved_prefix() / LIBRARY, "-Wl,-rpath,$ORIGIN")
        shutil.copy(moved_prefix() / LIBRARY, library.parent)
        self.assertIn("libhost-nvrtc.so is not shipped", swap("check", library.parent, status=1))
        library.with_name("libhost-nvrtc.so").touch()
        swap("check", library.parent)

    def test_a_wheel_may_depend_on_devregs_instead_of_holding_a_copy(self) -> None:
        folder = caller("").parent
        (folder / "host-1.dist-info").mkdir()
        for requirement, status in (("devreg>=0.2", 0), ("devreg-tools", 1), ('devreg; extra == "fast"', 1)):
            (folder / "host-1.dist-info/METADATA").write_text(f"Name: host\nRequires-Dist: {requirement}\n")
            swap("check", folder, status=status)

    def test_a_copy_that_auditwheel_has_renamed_is_refused(self) -> None:
        renamed = compiled('extern "C" void devreg_version() {}', "-Wl,-soname,libdevreg-1f2e3d4c.so.0")
        self.assertIn("registries of its own", swap("check", renamed.parent, status=1))

    def test_a_copy_serves_if_the_library_can_find_it_and_it_is_new_enough(self) -> None:
        cases = [
            (caller("${ORIGIN}/."), 0, "calls devreg"),
            (caller("", "Om2VarManager_Create"), 0, "calls devreg"),
            (caller("$ORIGIN", "findMcastDevMemBuffer"), 0, "calls devreg"),
            (caller("$ORIGIN", "devreg_version"), 0, "calls devreg"),
            (caller(""), 1, "run path lacks $ORIGIN"),
            (caller("$ORIGIN", "CubinObj_future"), 1, "too old, and lacks CubinObj_future"),
        ]
        for library, status, report in cases:
            folder = library.parent
            shutil.copy(moved_prefix() / LIBRARY, folder)
            self.assertIn(report, swap("check", folder, status=status))
