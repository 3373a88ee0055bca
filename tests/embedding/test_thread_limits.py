"""The limits on threads that a user can set."""

from .processes import both_layers, run


@both_layers
def test_the_lowest_limit_holds(tmp_path, layer):
    code = """
        import numba
        from workload import most_threads

        print(most_threads(1), most_threads(), most_threads(2), most_threads(64))
        numba.set_num_threads(2)
        print(most_threads(), most_threads(3), most_threads(1), numba.get_num_threads())
    """
    assert run(tmp_path, code, layer, NUMBA_NUM_THREADS=3).split("\n") == ["1 3 2 3", "2 2 1 2"]


@both_layers
def test_the_rest_of_the_pool_stays_asleep(tmp_path, layer):
    code = """
        import numba
        from fastem.kernels import threads
        from workload import outcome

        threads.precompile()
        in_pool, awake = threads._run_in_pool.run, set()
        threads._run_in_pool.run = lambda *arguments: (awake.add(numba.get_num_threads()), in_pool(*arguments))
        outcome(2)
        print(awake, numba.get_num_threads())
    """
    assert run(tmp_path, code, layer, NUMBA_NUM_THREADS=4) == "{2} 4"
