import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper

from firmware_bridge import InputError, SpincountWarning, load_rig
from policies.dense import forward, lift, pack
from policies.loading import SHIPPED, Session, load_policies, load_policy, shipped_folder
from policies.observation import DRIVE_INPUTS
from sim import load_sample
from tests.policies.models import copy_shipped, edit_card

CHIRP = (SHIPPED / "paper" / "chirp.onnx").read_bytes()


@pytest.fixture
def folder(tmp_path):
    return copy_shipped(tmp_path / "policies")


def test_the_shipped_models_are_lifted():
    assert all(policy.dense for policy in load_policies(SHIPPED / "paper", load_rig(), load_sample()))


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"tick_s": 1e-4}, "chirp.onnx: tick_s"),
        ({"inputs": DRIVE_INPUTS[::-1]}, "chirp.onnx: inputs"),
        ({"role": "spoil"}, "this is a spoil policy"),
        ({"scales": (1.0,)}, "scales"),
        ({"reference_inputs": ((0.0,) * 7,), "reference_outputs": (99.0,)}, "reference_outputs"),
    ],
)
def test_a_mismatch_is_refused(folder, change, named):
    edit_card(folder / "chirp.onnx", **change)
    with pytest.raises(InputError, match=named):
        load_policies(folder, load_rig(), load_sample())


@pytest.mark.parametrize(
    ("change", "named"), [({"sample": "urea"}, "sample 'urea'"), ({"delay_ticks": 5}, "delay of 5")]
)
def test_another_sample_or_delay_is_a_warning(folder, change, named):
    edit_card(folder / "spoil.onnx", **change)
    with pytest.warns(SpincountWarning, match=named):
        load_policies(folder, load_rig(), load_sample())


def test_a_model_without_metadata_is_refused(folder):
    model = onnx.load_model_from_string(CHIRP)
    del model.metadata_props[:]
    onnx.save(model, folder / "chirp.onnx")
    with pytest.raises(InputError, match="no spincount metadata"):
        load_policy(folder / "chirp.onnx", "chirp")


@settings(max_examples=40)
@given(st.integers(0, len(CHIRP) - 1))
def test_a_truncated_model_is_refused(tmp_path_factory, length):
    path = tmp_path_factory.getbasetemp() / "cut.onnx"
    path.write_bytes(CHIRP[:length])
    with pytest.raises(InputError, match=r"cut\.onnx"):
        load_policy(path, "chirp")


@settings(max_examples=25)
@given(
    st.lists(st.tuples(st.integers(1, 70), st.sampled_from(["Tanh", "Relu", "Identity"]), st.booleans()), max_size=3)
)
def test_a_lifted_network_matches_onnxruntime(hidden):
    random = np.random.default_rng(0)
    nodes, constants, width, flowing = [], {}, 7, "in"
    for n, (wider, activation, gemm) in enumerate([*hidden, (1, "Identity", True)]):
        weights, constants[f"b{n}"] = random.normal(size=(width, wider)) / 2, random.normal(size=wider)
        constants[f"w{n}"] = weights.T if gemm else weights
        if gemm:
            nodes.append(
                helper.make_node("Gemm", [flowing, f"w{n}", f"b{n}"], [f"s{n}"], transB=1, alpha=0.5, beta=2.0)
            )
        else:
            nodes.append(helper.make_node("MatMul", [flowing, f"w{n}"], [f"m{n}"]))
            nodes.append(helper.make_node("Add", [f"m{n}", f"b{n}"], [f"s{n}"]))
        width, flowing = wider, f"a{n}"
        nodes.append(helper.make_node(activation, [f"s{n}"], [flowing]))
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, size])] for name, size in (("in", 7), (flowing, 1))
    ]
    tensors = [numpy_helper.from_array(value.astype(np.float32), name) for name, value in constants.items()]
    model = helper.make_model(
        helper.make_graph(nodes, "g", *ends, tensors), opset_imports=[helper.make_opsetid("", 17)], ir_version=8
    )
    probes = random.uniform(-8, 8, (20, 7)).astype(np.float32)
    dense = pack(lift(model.graph))
    expected = Session(model.SerializeToString(), 7).outputs(probes)
    np.testing.assert_allclose([forward(dense, probe) for probe in probes], expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("preset", ["paper", "pico", "benchtop", "microtesla"])
@pytest.mark.parametrize("changes", [{"name": "mine"}, {"name": "paper", "noise": 2, "delay_ticks": 3, "spread_hz": 4}])
def test_shipped_policies_follow_the_rig_and_not_its_name(preset, changes):
    assert shipped_folder(load_rig(preset, changes)).name == preset
