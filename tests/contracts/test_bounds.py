"""No input makes a kernel read or write outside its buffers."""

import signal

import pytest

from .processes import linux_only, run, start

pytestmark = linux_only


@pytest.mark.parametrize("at_end", [True, False])
def test_the_guards_catch_a_kernel_that_strays_by_one_value(tmp_path, at_end):
    code = f"""
        import resource
        import numpy as np
        import fastem
        from guards import Guards

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        guards, model = Guards(), fastem.GaussianMixture.from_params([1], [0], [1])
        guards.at_end = {at_end}
        column = guards.copy(np.zeros(100))[:: 1 if guards.at_end else -1]
        print(len(model.predict(column)), flush=True)
        model.predict(np.lib.stride_tricks.as_strided(column, (101,)))
    """
    process = start(tmp_path, code)
    assert (process.communicate()[0], process.returncode) == ("100\n", -signal.SIGSEGV)


def test_shapes_strides_types_and_gaps(tmp_path):
    assert run(tmp_path, "import fuzzing; print(fuzzing.inputs(range(150)))").endswith("\n150")


def test_edited_model_files(tmp_path):
    n_used, n_refused = map(int, run(tmp_path, "import fuzzing; print(*fuzzing.model_files(600))").split())
    assert n_used > 40
    assert n_refused > 300
