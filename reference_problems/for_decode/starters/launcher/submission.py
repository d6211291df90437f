import hotlap

BY_SIZE = {
    1: hotlap.kernel("decode.cu", "decode", hotlap.u8),
    2: hotlap.kernel("decode.cu", "decode", hotlap.u16),
    4: hotlap.kernel("decode.cu", "decode", hotlap.u32),
    8: hotlap.kernel("decode.cu", "decode", hotlap.u64),
}


def custom_kernel(data):
    packed, frames, out, width = data
    BY_SIZE[out.itemsize](packed, frames, out, len(out), width, elements=len(out))
    return out
