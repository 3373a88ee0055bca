import tests.backends.gpu.cards  # noqa: F401  it must choose the interpreter before anything imports Triton
