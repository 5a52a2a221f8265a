"""conda_install.py FOLDER PACKAGE [PLATFORM]: does micromamba's job in tools.sh, where only pip is at hand."""

import asyncio
import sys

import rattler
from rattler.package_streaming import download_and_extract


async def main(folder, package, platform=None):
    if platform:
        found = await rattler.Gateway().query(["conda-forge"], [platform, "noarch"], [package], recursive=False)
        # A noarch package can have one build for Windows and one for the rest.
        foreign = "__unix" if platform.startswith("win") else "__win"
        fitting = [record for records in found for record in records if foreign not in record.depends]
        newest = max(fitting, key=lambda record: record.build_number)
        await download_and_extract(rattler.Client(), newest.url, folder)
    else:
        records = await rattler.solve(["conda-forge"], [package], virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, folder, show_progress=False)


asyncio.run(main(*sys.argv[1:]))
