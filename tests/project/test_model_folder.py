from lymphstage.project.model_folder import ModelFolder


def test_each_stager_that_a_model_has_had_is_kept_with_its_own_calibration(tmp_path):
    (tmp_path / "model").mkdir()
    folder = ModelFolder(tmp_path / "model")
    folder.weights.write_text("weights")
    folder.keep()
    for stager, calibration in ("Aa", "Aa", "Bb", "Bc"):
        for file, content in ((folder.stager, stager), (folder.calibration, calibration)):
            file.write_text(content)
            folder.keep(file)
    kept = map(ModelFolder, (tmp_path / "kept_models").iterdir())
    contents = ["".join(file.read_text() for file in each.files if file.exists()) for each in kept]
    assert sorted(contents) == ["weightsAa", "weightsBb", "weightsBc"]
