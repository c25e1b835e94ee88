"""The tarballs, and their files on the oldest glibc that they claim."""

import platform
import re
import shutil
import unittest
import zipfile

from dist_support import DIST, unpacked_tarball, wheel
from support import (
    CONSUMER_OUTPUT,
    CONSUMERS,
    DEFAULT,
    ROOT,
    STRICT,
    VERSION,
    Word,
    consumer,
    new_folder,
    run,
)

OLD_SYSTEM = ROOT / ".deps/glibc-2.17"
SYSROOT = OLD_SYSTEM / "x86_64-conda-linux-gnu/sysroot"
OLD_LOADER = SYSROOT / "lib64/ld-linux-x86-64.so.2"
OLD_NVRTC = ROOT / ".deps/cuda-12.1/nvidia/cuda_nvrtc/lib/libnvrtc.so.12"
LIBRARY = "lib/libdevreg.so.0"
TRTLLM_LIBRARY = "lib/libdevreg-trtllm.so"


class Tarball(unittest.TestCase):
    def test_find_package(self) -> None:
        build = DEFAULT.build(consumer("find_package"), f"-DCMAKE_PREFIX_PATH={unpacked_tarball()}")
        self.assertEqual(run(build / "app"), CONSUMER_OUTPUT)

    def test_carries_the_licences_of_its_crates(self) -> None:
        self.assertIn("cudarc", (unpacked_tarball() / "share/doc/devreg/THIRD-PARTY-LICENSES").read_text())

    def test_each_has_its_wheels_library_with_every_export(self) -> None:
        processors = re.findall(r"linux-(\w+)\.tar\.gz", " ".join(file.name for file in DIST.iterdir()))
        self.assertIn(platform.machine(), processors)
        for processor in processors:
            library = unpacked_tarball(processor) / LIBRARY
            with zipfile.ZipFile(wheel(processor)) as files:
                self.assertEqual(files.read(f"devreg/{LIBRARY}"), library.read_bytes())
            layout = run("readelf", "--wide", "--file-header", "--dynamic", "--dyn-syms", library)
            self.assertIn(processor, layout.lower().replace("x86-64", "x86_64"))
            self.assertIn("soname: [libdevreg.so.0]", layout)
            self.assertIn("NODELETE", layout)
            exports = re.findall(r"(?:GLOBAL|WEAK) +\w+ +\d+ (\S+)", layout)
            self.assertEqual(sorted(exports), sorted((ROOT / "tests/exports.txt").read_text().split()))

    def test_each_has_its_wheels_library_of_tensorrt_llms_names(self) -> None:
        for processor in re.findall(r"linux-(\w+)\.tar\.gz", " ".join(file.name for file in DIST.iterdir())):
            with zipfile.ZipFile(wheel(processor)) as files:
                of_the_wheel = files.extract(f"devreg/{TRTLLM_LIBRARY}", new_folder())
            for library in (of_the_wheel, unpacked_tarball(processor) / TRTLLM_LIBRARY):
                layout = run("readelf", "--wide", "--file-header", "--dynamic", "--dyn-syms", library)
                self.assertIn(processor, layout.lower().replace("x86-64", "x86_64"))
                self.assertEqual(re.findall(r"Shared library: \[(.*)\]", layout), ["libdevreg.so.0"])
                self.assertIn("path: [$ORIGIN]", layout)
                self.assertEqual(layout.count(" _ZN12tensorrt_llm"), 6)


@unittest.skipUnless(platform.machine() == "x86_64", "the old glibc here is for x86-64")
class OldGlibc(unittest.TestCase):
    def test_the_library_with_threads_a_fork_nvrtc_and_the_cache(self) -> None:
        prefix, folder = unpacked_tarball(), new_folder()
        # GE installs it with this mode, and it must start as NVRTC's helper all the same.
        shutil.copy(prefix / LIBRARY, folder)
        (folder / "libdevreg.so.0").chmod(0o440)
        old = [f"--sysroot={SYSROOT}", f"-B{SYSROOT}/usr/lib64", f"-Wl,--dynamic-linker={OLD_LOADER}"]
        libraries = [
            "libdevreg.so.0",
            f"-Wl,-rpath-link,{SYSROOT}/lib64",
            "-pthread",
            "-ldl",
            "-static-libgcc",
        ]
        source = CONSUMERS / "old_glibc.c"
        run("gcc", "-D_GNU_SOURCE", *STRICT, *old, f"-I{prefix}/include", source, *libraries, cwd=folder)
        output = run(
            folder / "a.out",
            LD_LIBRARY_PATH=f"{SYSROOT}/lib64:{OLD_SYSTEM}/lib:{folder}",
            DEVREG_NVRTC_LIBRARY=OLD_NVRTC,
            DEVREG_CACHE_DIR=new_folder(),
        )
        self.assertEqual(output, "glibc 2.17: compiled, then cached, with NVRTC in a helper\n")

    def test_the_command(self) -> None:
        command: list[Word] = [
            OLD_LOADER,
            "--library-path",
            SYSROOT / "lib64",
            unpacked_tarball() / "bin/devreg",
        ]
        self.assertEqual(run(*command, "--version"), f"devreg {VERSION}\n")
        blob, merged = ROOT / "tests/releases/0.1.0/registry.blob", new_folder() / "merged"
        run(*command, "merge", blob, "--output", merged)
        self.assertEqual(merged.read_bytes(), blob.read_bytes())
