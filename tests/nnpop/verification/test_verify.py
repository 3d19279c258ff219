"""`verify`, in Python and as a command."""

import numpy as np
import onnx
import pytest
from commands import answer
from networks import random_network
from onnx_models import chain, step

import momentsos as ms
import nnpop
from nnpop.cli.main import main

NETWORK = random_network(2, (4, 8, 3))


def saved(model, folder):
    onnx.save(model, folder / "net.onnx")
    return folder / "net.onnx"


def property_text(inputs, outputs, assertions):
    names = [f"X_{i}" for i in range(inputs)] + [f"Y_{i}" for i in range(outputs)]
    declared = [f"(declare-const {name} Real)" for name in names]
    return "\n".join([*declared, *(f"(assert {each})" for each in assertions)])


def test_case_19_an_assertion_met_only_with_equality_is_sat(tmp_path, write):
    negated = np.float32([[-1]])
    net = saved(chain([1, 1], step("Relu"), step("MatMul", negated)), tmp_path)
    prop = write("p.vnnlib", property_text(1, 1, ["(<= -0.5 X_0 3)", "(>= Y_0 0)"]))
    fields = answer(main, "verify", net, prop, "--result", tmp_path / "out.txt")
    assert (fields["verdict"], fields["outputs"]) == ("sat", [0])
    assert "unsafe set" in fields["message"]
    assert (tmp_path / "out.txt").read_text().startswith("sat\n((X_0 ")


def test_a_counterexample_must_hold_in_float32(tmp_path, write):
    # In real numbers the output is the input; in float32 it is 0.
    steps = step("Add", np.float32([2**30])), step("Relu"), step("Sub", np.float32([2**30]))
    network = nnpop.load(saved(chain([1, 1], *steps), tmp_path))
    prop = write("p.vnnlib", property_text(1, 1, ["(<= 0 X_0 1)", "(>= Y_0 0.5)"]))
    assert nnpop.verify(network, prop, time_limit=1).verdict in ("unknown", "timeout")


def test_disjunctions_unions_of_boxes_and_max_pooling(tmp_path, write):
    pooling = step("MaxPool", kernel_shape=[1, 2]), step("Flatten")
    network = nnpop.load(saved(chain([1, 1, 1, 2], *pooling), tmp_path))

    def verdict(unsafe):
        boxes = ["(or (<= -3 X_0 -2) (<= 2 X_0 3))", "(<= -1 X_1 1)"]
        return nnpop.verify(
            network, write("p.vnnlib", property_text(2, 1, [*boxes, unsafe]))
        ).verdict

    assert verdict("(or (<= 1.1 Y_0 1.9) (>= Y_0 3.1) (<= Y_0 -1.1))") == "unsat"
    assert verdict("(or (<= 1.1 Y_0 2.1) (>= Y_0 3.1))") == "sat"


def test_a_network_with_a_softmax_or_of_another_size_is_refused(tmp_path, write):
    prop = write("p.vnnlib", property_text(2, 2, ["(<= 0 X_0 1)", "(<= 0 X_1 1)", "(>= Y_0 2)"]))
    with pytest.raises(ms.InputError, match="misjudged"):
        nnpop.verify(nnpop.load(saved(chain([1, 2], step("Softmax")), tmp_path)), prop)
    with pytest.raises(ms.InputError, match="2 inputs and 2 outputs"):
        nnpop.verify(NETWORK, prop)


def test_a_property_built_by_hand_is_validated():
    box = nnpop.Box(np.zeros(4), 1)
    assert nnpop.verify(NETWORK, nnpop.Property(4, 3, (nnpop.Region(box, ()),))).verdict == "unsat"
    with pytest.raises(ms.InputError, match="an offset for each row"):
        nnpop.Clause(np.ones((2, 3)), np.ones(1))
    with pytest.raises(ms.InputError, match="3 weights"):
        nnpop.Property(4, 3, (nnpop.Region(box, (nnpop.Clause([[1, 2]], [0]),)),))
