import torch


def prepare(data):
    a, b, out = data
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        torch.add(a, b, out=out)
    return graph, out


def custom_kernel(prepared):
    graph, out = prepared
    graph.replay()
    return out
