"""Modules whose size is settled by their first input, as in PyG's layers of the size -1."""

from torch import nn

LAZY = -1


def is_lazy(module: nn.Module) -> bool:
    """Return whether a parameter of ``module`` itself, not of its children, still has no shape."""
    return any(isinstance(parameter, nn.UninitializedParameter) for parameter in module.parameters(recurse=False))


def uninitialised(module: nn.Module) -> nn.Module:
    """Take the shapes away from all parameters of ``module``, and return it."""
    for part in module.modules():
        for name, _ in list(part.named_parameters(recurse=False)):
            setattr(part, name, nn.UninitializedParameter())
    return module


def materialised(lazy: nn.Module, sized: nn.Module) -> nn.Module:
    """Return ``sized`` with its values moved into the parameters of ``lazy``, which an optimizer may already hold."""
    parameters = dict(lazy.named_parameters())
    for name, parameter in parameters.items():
        assert isinstance(parameter, nn.UninitializedParameter)
        values = sized.get_parameter(name).detach()
        parameter.materialize(values.shape)
        parameter.data.copy_(values)
        sized.get_parameter(name).requires_grad_(parameter.requires_grad)
    sized.load_state_dict(parameters, assign=True)
    return sized.train(lazy.training)
