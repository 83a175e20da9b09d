from tools.corpus.launching import floats, hollow, load, tensor

hollow("mamba_ssm")  # its __init__ imports the compiled extension
CHUNK, STATE = 64, 16


def _op(name):
    return load(f"mamba_ssm.ops.triton.{name}")


def _steps(n, length, heads):
    """dt and dA_cumsum."""
    return floats(n, heads, length // CHUNK, CHUNK), floats(n, heads, length // CHUNK, CHUNK)


def _states(n, length, heads, width):
    return tensor(n, length // CHUNK, heads, width, STATE)


def swiglu(n, width=8192):
    return _op("k_activations")._swiglu_fwd(tensor(n, width))


def swiglu_backward(n, width=8192):
    return _op("k_activations")._swiglu_bwd(tensor(n, width), tensor(n, width // 2))


def layer_norm(n, width=4096):
    return _op("layer_norm")._layer_norm_fwd(tensor(n, width), tensor(width), tensor(width), 1e-6)[0]


def layer_norm_backward(n, width=1024):
    dy, x, weight, bias = tensor(n, width), tensor(n, width), tensor(width), tensor(width)
    _op("layer_norm")._layer_norm_bwd(dy, x, weight, bias, 1e-6, floats(n), floats(n))


def gated_norm(n, width=4096):
    x, z, weight = tensor(n, width), tensor(n, width), tensor(width)
    return _op("layernorm_gated").rmsnorm_fn(x, weight, None, z)


def gated_norm_backward(n, width=1024):
    dy, x, z, weight = tensor(n, width), tensor(n, width), tensor(n, width), tensor(width)
    _op("layernorm_gated")._layer_norm_bwd(dy, x, weight, None, 1e-6, None, floats(n), z, is_rms_norm=True)


def state_update(n, heads=32, width=64, size=128):
    state, x, dt = tensor(n, heads, width, size), tensor(n, heads, width), tensor(n, heads, width)
    a, b, c = floats(heads, width, size), tensor(n, 1, size), tensor(n, 1, size)
    d, bias = floats(heads, width), floats(heads, width)
    return _op("selective_state_update").selective_state_update(state, x, dt, a, b, c, d, dt_bias=bias)


def chunk_cumsum(n, length=4096, heads=32):
    return _op("ssd_chunk_state")._chunk_cumsum_fwd(tensor(n, length, heads), floats(heads), CHUNK)[0]


def chunk_cumsum_backward(n, length=4096, heads=32):
    _op("ssd_chunk_state")._chunk_cumsum_bwd(
        *_steps(n, length, heads), tensor(n, length, heads), floats(heads)
    )


def state_passing(n, chunks=16, heads=32, width=8192):
    states, decays = tensor(n, chunks, heads, width), floats(n, heads, chunks)
    return _op("ssd_state_passing")._state_passing_fwd(states, decays)[0]


def state_passing_backward(n, chunks=16, heads=32, width=8192):
    states, dout = tensor(n, chunks, heads, width), tensor(n, chunks, heads, width)
    _op("ssd_state_passing")._state_passing_bwd(states, floats(n, heads, chunks), dout)


def bmm_chunk(n, length=4096, width=128):
    return _op("ssd_bmm")._bmm_chunk_fwd(tensor(n, length, width), tensor(n, length, width), CHUNK)


def bmm_chunk_backward(n, length=4096, width=128):
    return _op("ssd_bmm")._bmm_chunk_bwd(tensor(n, length, width), tensor(n, length // CHUNK, CHUNK, CHUNK))


def chunk_state(n, length=1024, heads=32, width=64):
    b, x = tensor(n, length, 1, STATE), tensor(n, length, heads, width)
    _op("ssd_chunk_state")._chunk_state_fwd(b, x, *_steps(n, length, heads))


def chunk_state_dx(n, length=1024, heads=32, width=64):
    b, x, states = (
        tensor(n, length, 1, STATE),
        tensor(n, length, heads, width),
        _states(n, length, heads, width),
    )
    _op("ssd_chunk_state")._chunk_state_bwd_dx(b, x, *_steps(n, length, heads), states)


def chunk_state_db(n, length=1024, heads=32, width=64):
    x, states = tensor(n, length, heads, width), _states(n, length, heads, width)
    _op("ssd_chunk_state")._chunk_state_bwd_db(x, *_steps(n, length, heads), states)


def chunk_scan(n, length=1024, heads=32, width=64):
    cb, x = tensor(n, length // CHUNK, 1, CHUNK, CHUNK), tensor(n, length, heads, width)
    c, states = tensor(n, length, 1, STATE), _states(n, length, heads, width)
    _op("ssd_chunk_scan")._chunk_scan_fwd(cb, x, *_steps(n, length, heads), c, states)


def chunk_scan_dz(n, length=1024, heads=32, width=64):
    _op("ssd_chunk_scan")._chunk_scan_bwd_dz(*(tensor(n, length, heads, width) for _ in range(4)), CHUNK)


def chunk_scan_dstates(n, length=1024, heads=32, width=64):
    c, dout = tensor(n, length, 1, STATE), tensor(n, length, heads, width)
    _op("ssd_chunk_scan")._chunk_scan_bwd_dstates(c, _steps(n, length, heads)[1], dout)


def chunk_scan_dc(n, length=1024, heads=32, width=64):
    states, dout = _states(n, length, heads, width), tensor(n, length, heads, width)
    _op("ssd_chunk_scan")._chunk_scan_bwd_dC(states, _steps(n, length, heads)[1], dout)


def chunk_scan_dcb(n, length=1024, heads=32, width=64):
    x, dout = tensor(n, length, heads, width), tensor(n, length, heads, width)
    _op("ssd_chunk_scan")._chunk_scan_bwd_dcb(x, *_steps(n, length, heads), dout)
