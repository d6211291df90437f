import torch


def custom_kernel(data):
    q, k, v, out = data
    _, length, width = q.shape
    future = torch.ones(length, length, dtype=torch.bool, device=q.device).triu(1)
    for head in range(len(q)):
        scores = q[head].float() @ k[head].float().T / width**0.5
        out[head] = scores.masked_fill_(future, -torch.inf).softmax(1) @ v[head].float()
    return out
