"""Builds the bare-metal guest of tests/programs/guest, and gives QEMU's command line for it."""

from harness import PROGRAMS, build, need

COMPILERS = {"x86_64": "gcc", "aarch64": "aarch64-linux-gnu-gcc"}
MACHINES = {"x86_64": ["-M", "pc"], "aarch64": ["-M", "virt", "-cpu", "cortex-a57"]}
FIRST_STAGE = {"x86_64": 0x100000, "aarch64": 0x40100000}
SECOND_STAGE = {"x86_64": 0x400000, "aarch64": 0x40400000}
# How far the first stage moves the second.
MOVE = 0x400000


class Guest:
    def __init__(self, directory, architecture):
        self.architecture = architecture
        self.first = self._link(directory, "first", FIRST_STAGE[architecture])
        self.second = self._link(directory, "second", SECOND_STAGE[architecture])

    def _link(self, directory, stage, base):
        own = ["-mno-red-zone"] if self.architecture == "x86_64" else ["-mstrict-align"]
        flags = ["-O2", "-g", "-ffreestanding", "-fpie", "-nostdlib",
                 "-fomit-frame-pointer", "-fno-stack-protector", "-mgeneral-regs-only", "-static",
                 "-no-pie", "-fcf-protection=none", *own,
                 f"-Wl,--defsym=BASE={base:#x},--build-id=none,-T,{PROGRAMS}/guest/stage.ld"]
        return build(directory / f"{stage}.elf", f"guest/{stage}.c", flags=flags,
                     compiler=COMPILERS[self.architecture])

    def command(self, *more, second=None):
        """With -icount, the timer strikes at the same instructions however busy the host is."""
        return [need(f"qemu-system-{self.architecture}"), *MACHINES[self.architecture],
                "-nic", "none", "-no-reboot", "-icount", "shift=4,sleep=off", "-kernel", self.first,
                "-device", second or f"loader,file={self.second}", *more]
