"""devreg used from an installation that has been moved."""

import re
import shlex
import sys
import unittest

from support import (
    CONSUMER_OUTPUT,
    CONSUMERS,
    DEFAULT,
    NEWEST,
    OLDEST,
    ROOT,
    STRICT,
    VERSION,
    VERSION_NUMBER,
    Toolchain,
    consumer,
    link_flags,
    moved_prefix,
    need,
    new_folder,
    run,
)


class Installed(unittest.TestCase):
    def find_package(self, installer: Toolchain, user: Toolchain) -> None:
        build = user.build(consumer("find_package"), f"-DCMAKE_PREFIX_PATH={moved_prefix(installer)}")
        self.assertEqual(run(build / "app"), CONSUMER_OUTPUT)

    def test_find_package_with_cmake_3_20_of_what_cmake_4_installed(self) -> None:
        self.find_package(NEWEST, OLDEST)

    def test_find_package_with_cmake_4_of_what_cmake_3_20_installed(self) -> None:
        self.find_package(OLDEST, NEWEST)

    def test_find_package_through_a_linked_lib_folder(self) -> None:
        root = new_folder()
        (root / "lib").symlink_to(moved_prefix() / "lib")  # as /lib is to /usr/lib
        build = DEFAULT.build(consumer("find_package"), f"-DCMAKE_PREFIX_PATH={root}")
        self.assertEqual(run(build / "app"), CONSUMER_OUTPUT)

    def test_find_package_knows_the_version(self) -> None:
        project = consumer("find_package")
        lists, option = project / "CMakeLists.txt", f"-DCMAKE_PREFIX_PATH={moved_prefix()}"
        text = lists.read_text()
        lists.write_text(text.replace("REQUIRED", f"{VERSION} EXACT REQUIRED"))
        DEFAULT.configure(project, option)
        lists.write_text(text.replace("REQUIRED", f"{VERSION}.1 REQUIRED"))
        self.assertIn(
            f"version: {VERSION}", run("cmake", "-S", project, "-B", new_folder(), option, status=1)
        )

    def test_pkg_config(self) -> None:
        need("pkg-config")
        lib, app = moved_prefix() / "lib", new_folder() / "app"
        flags = run("pkg-config", "--cflags", "--libs", "devreg", PKG_CONFIG_PATH=lib / "pkgconfig")
        run("cc", CONSUMERS / "main.c", *shlex.split(flags), "-o", app)
        self.assertEqual(run(app, LD_LIBRARY_PATH=lib), CONSUMER_OUTPUT)
        self.assertEqual(
            run("pkg-config", "--modversion", "devreg", PKG_CONFIG_PATH=lib / "pkgconfig"), f"{VERSION}\n"
        )

    def plain_c(self, compiler: str) -> None:
        need(compiler)
        app = new_folder() / "app"
        run(compiler, "-std=c99", *STRICT, CONSUMERS / "main.c", *link_flags(moved_prefix()), "-o", app)
        self.assertEqual(run(app), CONSUMER_OUTPUT)

    def test_plain_c_with_gcc(self) -> None:
        self.plain_c("gcc")

    def test_plain_c_with_clang(self) -> None:
        self.plain_c("clang")

    def test_a_program_can_tell_that_the_library_is_older_than_its_header(self) -> None:
        folder, header = new_folder(), (moved_prefix() / "include/devreg.h").read_text()
        (folder / "devreg.h").write_text(
            header.replace("#define DEVREG_VERSION (", "#define DEVREG_VERSION (1 + ")
        )
        run("cc", CONSUMERS / "main.c", f"-I{folder}", *link_flags(moved_prefix()), "-o", folder / "app")
        self.assertIn("older", run(folder / "app", status=1))

    def test_python_ctypes(self) -> None:
        output = run(sys.executable, CONSUMERS / "main.py", LD_LIBRARY_PATH=moved_prefix() / "lib")
        self.assertEqual(output, f"found, library {VERSION_NUMBER}\n")

    def test_the_python_package_finds_the_installation(self) -> None:
        prefix = moved_prefix()
        output = run(sys.executable, "-m", "devreg", "--library", PYTHONPATH=prefix / "share/devreg")
        self.assertEqual(output, f"{prefix}/lib/libdevreg.so.0\n")

    def test_the_library_needs_only_the_c_runtime(self) -> None:
        dynamic = run("readelf", "-d", moved_prefix() / "lib/libdevreg.so")
        self.assertIn("soname: [libdevreg.so.0]", dynamic)
        for library in re.findall(r"Shared library: \[(.*)\]", dynamic):
            self.assertRegex(library, r"^(lib(c|m|dl|rt|pthread|gcc_s)\.|ld-linux)")

    def test_the_manual_shows_the_code_that_these_tests_build(self) -> None:
        tested = [
            path.read_text()
            for path in CONSUMERS.rglob("*")
            if path.suffix in (".c", ".cpp", ".py", ".toml", ".txt")
        ]
        page = (ROOT / "docs/install.md").read_text()
        samples = re.findall(r"```(?:c|cpp|cmake|python|toml)\n(.*?)```", page, re.DOTALL)
        self.assertTrue(samples)
        for sample in samples:
            self.assertTrue(any(sample in text for text in tested), sample)
