from task import Settings


def custom_kernel(data):
    views, (settings, label), counter = data
    transposed, stepped = views["transposed"], views["stepped"]
    assert isinstance(settings, Settings)
    assert transposed.stride() == (1, 2 * len(stepped))
    assert stepped.data_ptr() == transposed.data_ptr() + 4
    extras = {"sum": views["narrow"].float().sum(), "label": label, "count": 3}
    return counter(transposed.add(stepped, alpha=settings.scale)), extras
