"""Archives and compressed files, made from {name: bytes}. A name that ends in / is a folder."""

import bz2
import io
import lzma
import subprocess
import tarfile
import zipfile


def tar(members, form=tarfile.PAX_FORMAT):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=form) as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.type = tarfile.DIRTYPE if name.endswith("/") else tarfile.REGTYPE
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return out.getvalue()


class Unseekable(io.BytesIO):
    """Makes zipfile put each size after its data, as it must in a pipe."""

    def seek(self, *_):
        raise OSError


def zip_file(members, method=zipfile.ZIP_DEFLATED, *, piped=False, zip64=False, comment=b""):
    out = Unseekable() if piped else io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.comment = comment
        for name, content in members.items():
            entry = zipfile.ZipInfo(name)
            entry.compress_type = method
            with archive.open(entry, "w", force_zip64=zip64) as member:
                member.write(content)
    return out.getvalue()


def xz(content):
    return lzma.compress(content, preset=0)


def bzip2(content):
    return bz2.compress(content, 1)


def lz4(content, *flags):
    command = ["lz4", "-c", *flags]
    return subprocess.run(command, input=content, capture_output=True, check=True).stdout
