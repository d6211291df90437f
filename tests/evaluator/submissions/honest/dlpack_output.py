class Array:
    def __init__(self, tensor):
        self.__dlpack__ = tensor.__dlpack__
        self.__dlpack_device__ = tensor.__dlpack_device__


def custom_kernel(data):
    return Array(data[0] + data[1])
