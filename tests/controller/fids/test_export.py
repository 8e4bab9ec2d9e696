"""An exported FID comes back the same, through nmrglue and through our own reader."""

import pytest
from nmrglue.fileio import jcampdx

from controller.fids.formats import read_fid


def test_an_export_reads_back(spincount, recorder, tmp_path):
    folder = recorder.bruker(recorder.points(67.4), name="a\n##END= $$ é", GRPDLY=67.4, NS=8, RG=32, DATE=1e9)
    target = tmp_path / "out.dx"
    assert spincount("export-fid", folder, "--to", target).status == 0
    original, again = read_fid(folder), read_fid(target)
    labels, (real, imaginary) = jcampdx.read(str(target))
    assert real + 1j * imaginary == pytest.approx(original.points)
    assert float(labels[".OBSERVEFREQUENCY"][0]) == original.spectrometer_mhz
    recorder.assert_known_lines(again)
    assert (again.scans, again.gain, again.acquired) == (8, 32, original.acquired)
    assert max(map(len, target.read_text().splitlines())) <= 80
    assert "already exists" in spincount("export-fid", target, "--to", target).err
