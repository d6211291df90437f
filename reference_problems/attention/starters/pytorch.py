from torch.nn.functional import scaled_dot_product_attention


def custom_kernel(data):
    q, k, v, _ = data
    return scaled_dot_product_attention(q[None], k[None], v[None], is_causal=True)[0]
