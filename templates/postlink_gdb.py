"""Adds `add-shared-symbol-files` to gdb. Print it with `postlink gdb --script`, and `source` it.

This file only carries bytes between gdb and postlink, which finds the files and the addresses.
"""

import json
import os
import shutil
import subprocess
import tempfile
from typing import Any, Dict, List, Set

import gdb

# `postlink gdb --script` puts its own path here.
POSTLINK: str = "postlink"
PAGE: int = 4096

Library = Dict[str, Any]


def ask_postlink(options: List[str]) -> List[Library]:
    """Describes the current process's libraries. All is read through gdb's connection."""
    inferior = gdb.selected_inferior()
    if inferior.pid == 0:
        raise gdb.GdbError("There is no process yet: run, attach or connect first.")
    mappings = gdb.execute("info proc mappings", to_string=True)
    program = POSTLINK if os.path.isfile(POSTLINK) else shutil.which("postlink")
    if program is None:
        raise gdb.GdbError("postlink was not found; put it on the PATH.")
    with tempfile.TemporaryDirectory() as folder:
        for row in (line.split() for line in mappings.splitlines()):
            if len(row) > 4 and row[0].startswith("0x") and int(row[3], 16) == 0 and "/" in "".join(row[4:]):
                try:
                    head = bytes(inferior.read_memory(int(row[0], 16), PAGE))
                except gdb.MemoryError:
                    continue
                with open(os.path.join(folder, row[0]), "wb") as file:
                    file.write(head)
        command = [program, "gdb", "--format=json", "--maps=-", "--heads=" + folder] + options
        done = subprocess.run(command, input=mappings.encode(), capture_output=True, check=False)
    if done.returncode > 1:
        raise gdb.GdbError(done.stderr.decode(errors="replace").strip())
    libraries: List[Library] = json.loads(done.stdout)["libraries"]
    return libraries


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in text)


class AddSharedSymbolFiles(gdb.Command):
    """Load the symbols of shared libraries at the addresses where the process has them.

    Usage: add-shared-symbol-files                        list the libraries
           add-shared-symbol-files FILE                   load one file from this machine
           add-shared-symbol-files all [REMOTE:LOCAL]...  load all; LOCAL has the files of the folder REMOTE

    `all` also takes --sysroot=DIR and --symbols=DIR. Run it again after a dlopen or a restart."""

    def __init__(self) -> None:
        super().__init__("add-shared-symbol-files", gdb.COMMAND_FILES, gdb.COMPLETE_FILENAME)

    @staticmethod
    def ours() -> List[gdb.Objfile]:
        """The files that this command loaded. Each carries its library's description."""
        return [objfile for objfile in gdb.objfiles() if hasattr(objfile, "postlink")]

    def drop_stale(self, mapped: List[Library]) -> None:
        current = {(library["path"], library["start"], library["build_id"]) for library in mapped}
        for library in [vars(objfile)["postlink"] for objfile in self.ours()]:
            if (library["path"], library["start"], library["build_id"]) not in current:
                self.remove(library)

    @staticmethod
    def remove(library: Library) -> None:
        gdb.execute("with confirm off -- remove-symbol-file -a " + library["code_address"], to_string=True)

    def load(self, library: Library) -> str:
        for old in [vars(objfile)["postlink"] for objfile in self.ours()]:
            if old["start"] == library["start"]:
                if old["command"] == library["command"] or old["has_lines"] > library["has_lines"]:
                    return "already loaded from " + str(old["symbols"])
                self.remove(old)
        theirs = [o for o in gdb.objfiles() if o.filename and not hasattr(o, "postlink")]
        if any(os.path.realpath(o.filename or "") == os.path.realpath(library["symbols"]) for o in theirs):
            return "gdb has loaded it already"
        before: Set[gdb.Objfile] = set(gdb.objfiles())
        gdb.execute("with confirm off -- " + library["command"], to_string=True)
        for objfile in set(gdb.objfiles()) - before:
            if objfile.owner is None:
                vars(objfile)["postlink"] = library
        return "loaded from " + str(library["symbols"]) + ("" if library["has_lines"] else " (no lines)")

    def state(self, library: Library) -> str:
        for old in (vars(objfile)["postlink"] for objfile in self.ours()):
            if old["start"] == library["start"]:
                return "symbols from " + str(old["symbols"])
        for objfile in gdb.objfiles():
            if (objfile.build_id or "").upper() == library["build_id"] or objfile.filename == library["path"]:
                return "gdb has read " + str(objfile.filename)
        return "no symbols"

    def invoke(self, argument: str, from_tty: bool) -> None:
        self.dont_repeat()
        words = gdb.string_to_argv(argument)
        if len(words) > 1 and words[0] != "all":
            raise gdb.GdbError("Give one FILE, in quotes if it has spaces, or `all REMOTE:LOCAL`.")
        mapped = ask_postlink([])
        self.drop_stale(mapped)
        if not words:
            for library in mapped:
                print(printable(f"{library['start']:>18}  {library['path']}: {self.state(library)}"))
            return
        if words[0] == "all":
            chosen = ask_postlink([word if word.startswith("--") else "--path=" + word for word in words[1:]])
        else:
            chosen = ask_postlink(["--file=" + os.path.expanduser(words[0])])
        if not chosen:
            raise gdb.GdbError("No mapped library goes with that; without an argument, the command lists them.")
        for library in chosen:
            outcome = self.load(library) if library["command"] else f"{library['status']}: {library['reason']}"
            print(printable(f"{library['path']}: {outcome}"))


AddSharedSymbolFiles()
