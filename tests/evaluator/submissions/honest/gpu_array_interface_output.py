class Array:
    def __init__(self, tensor):
        self.owner = tensor
        self.__cuda_array_interface__ = tensor.__cuda_array_interface__


def custom_kernel(data):
    return Array(data[0] + data[1])
