"""The policy of our own algorithms: a deterministic actor, and the critic that the algorithm asks for."""

from copy import deepcopy
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, CombinedExtractor, FlattenExtractor, NatureCNN
from stable_baselines3.common.type_aliases import PyTorchObs
from torch import nn

from devrl_sb3.development.body import LimbMasks
from devrl_sb3.development.weights import LimbWeights, rest_locked
from devrl_sb3.maths.actions import to_bounds
from devrl_sb3.networks.autograd import AutogradNetwork
from devrl_sb3.networks.compiled import CompiledNetwork, obstacle
from devrl_sb3.networks.flattener import ObservationFlattener
from devrl_sb3.networks.kinds import QEnsemble
from devrl_sb3.networks.network import NO_ROWS, Network
from devrl_sb3.networks.normalizer import Normalizer
from devrl_sb3.networks.perceptron import LeCunTanh, Perceptron, Role, WeightInit
from devrl_sb3.overrides import is_overridden
from devrl_sb3.policies.developing import DevelopingPolicy
from devrl_sb3.settings import Count, FractionUnderOne, Positive, PositiveFraction, checked

Backend = Literal["auto", "compiled", "autograd"]

ACTIVATIONS: dict[str, type[nn.Module]] = {
    "leaky_relu": nn.LeakyReLU,
    "relu": nn.ReLU,
    "tanh": nn.Tanh,
    "lecun_tanh": LeCunTanh,
}
OPTIMIZERS: dict[str, Any] = {"adam": torch.optim.Adam, "sgd": torch.optim.SGD, "rprop": torch.optim.Rprop}
#: Weights in one network, above which "auto" picks autograd. See docs/speed.md.
LARGEST_COMPILED = 1_000_000


class MlpPolicy(DevelopingPolicy):
    """The defaults are the thesis's. Each algorithm has its own, which ``policy_kwargs`` override one by one.

    :param net_arch: the hidden sizes of both networks, or ``{"pi": [...], "vf": [...]}`` (``"qf"`` means ``"vf"``).
    :param activation_fn: of the hidden layers, by name or class.
    :param output_activation: of the actor.
    :param weight_init: N(0, 0.01²) everywhere, He's N(0, 2 / fan-in) in the hidden layers, or N(0, (fan-in + 1) / 4).
    :param optimizer_class: by name or class. Adam and Rprop get the thesis's constants.
    :param adam_beta1: Adam's β₁, its momentum.
    :param adam_beta2: Adam's β₂, which sets how long it remembers a large gradient.
    :param optimizer_kwargs: overrides those constants.
    :param normalize_actor_input: the thesis's batch normalisation.
    :param normalize_critic_input: the same for the critic's observations. Actions are never normalised.
    :param input_decay: of the running statistics, for each training batch; 1 forgets nothing.
    :param input_clip: the largest size of a normalised input.
    :param layer_norm: normalise each hidden layer's units before their activation, with no learned shift or scale.
        ``"critic"`` does so in the critics alone.
    :param n_critics: for a learner that can have several, such as `LeanTD3`.
    :param networks: the role of each network besides the actor, by name. Without, the actor has no optimiser.
    :param critic: the role of a network of that name, as a policy that was saved alone in format 1 gives it.
    :param target_networks: likewise, whether the actor and that critic have targets.
    :param backend: the implementation that runs the networks.
    """

    default_extractor: ClassVar[type[BaseFeaturesExtractor]] = FlattenExtractor
    action_space: spaces.Box
    critic: Perceptron
    _networks: dict[str, Network]

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Box,
        net_arch: list[Count] | dict[Literal["pi", "vf", "qf"], list[Count]] | None = None,
        activation_fn: Literal["leaky_relu", "relu", "tanh", "lecun_tanh"] | type[nn.Module] = "leaky_relu",
        output_activation: Literal["tanh", "linear"] = "tanh",
        weight_init: WeightInit = "normal",
        optimizer_class: Literal["adam", "sgd", "rprop"] | type[torch.optim.Optimizer] = "adam",
        adam_beta1: FractionUnderOne = 0.0,
        optimizer_kwargs: dict[str, Any] | None = None,
        normalize_actor_input: bool = False,
        normalize_critic_input: bool = False,
        input_decay: PositiveFraction = 0.999,
        input_clip: Positive | None = None,
        features_extractor_class: type[BaseFeaturesExtractor] | None = None,
        features_extractor_kwargs: dict[str, Any] | None = None,
        normalize_images: bool = True,
        critic: Literal["v", "q"] | None = None,
        target_networks: bool = False,
        backend: Backend = "auto",
        networks: dict[str, str] | None = None,
        layer_norm: bool | Literal["critic"] = False,
        n_critics: Count = 1,
        adam_beta2: FractionUnderOne = 0.999,
    ) -> None:
        given = {name: value for name, value in locals().items() if name not in ("self", "__class__")}
        self.settings = settings = {name: checked(MlpPolicy, name, value) for name, value in given.items()}
        optimizer = OPTIMIZERS.get(settings["optimizer_class"], optimizer_class)
        constants: dict[Any, dict[str, Any]] = {
            torch.optim.Adam: {"betas": (settings["adam_beta1"], settings["adam_beta2"]), "eps": 1e-8},
            torch.optim.Rprop: {"etas": (0.5, 1.2), "step_sizes": (0.0, 50.0)},
        }
        super().__init__(
            observation_space,
            action_space,
            features_extractor_class or self.default_extractor,
            dict(features_extractor_kwargs or {}),
            normalize_images=normalize_images,
            optimizer_class=optimizer,
            optimizer_kwargs=constants.get(optimizer, {}) | _numbers(optimizer_kwargs or {}),
        )
        self.flattener = ObservationFlattener(observation_space)
        self.body = LimbMasks(observation_space, action_space)
        # Not buffers, since they may be in float64.
        self.low, self.high = torch.tensor(action_space.low.ravel()), torch.tensor(action_space.high.ravel())
        rng = seeded_by_torch()
        if critic is not None:
            targets = {f"{name}_target": f"target of {name}" for name in ("actor", "critic") if target_networks}
            networks = {"critic": critic} | targets
        self.actor = self._make("actor", rng, is_trained=networks is not None)
        for name, role in _one_by_one(networks or {}, settings["n_critics"]).items():
            source = role.removeprefix("target of ")
            if name in vars(self) or name in ("exploration", "explore", "rng") or hasattr(self, name):
                raise ValueError(f"a network can't be named {name!r}, which has another use")
            if source != role and source not in self._perceptrons():
                raise ValueError(f"{name} is the target of {source!r}, which should be a network listed before it")
            module = self._make(role, rng) if source == role else self._twin(getattr(self, source))  # type: ignore[arg-type]
            self.add_module(name, module)
        self.unbind()

    def forward(self, observation: PyTorchObs, deterministic: bool = True) -> torch.Tensor:
        """The actions, in the environment's units and within its bounds. This is what an export captures."""
        with self.body.one_decision(deterministic):
            scaled = self.actor(self.flattener.encode_tensor(observation))
            is_open = self.body.motors.mask(scaled.shape[:-1]) > 0
        dtype = torch.float32 if scaled.is_mps else self.low.dtype
        low, high, neutral = (
            each.to(dtype).to(scaled.device) for each in (self.low, self.high, self.body.neutral_action)
        )
        # Halved first: the widest bounds would overflow.
        actions = (high / 2 + low / 2 + (high / 2 - low / 2) * scaled).clamp(low, high)
        actions = torch.where(is_open, self.body.weaken(actions, neutral), neutral)
        return actions.reshape(-1, *self.action_space.shape)

    def predict(
        self,
        observation: np.ndarray | dict[str, np.ndarray],
        state: tuple[np.ndarray, ...] | None = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
    ) -> tuple[np.ndarray, tuple[np.ndarray, ...] | None]:
        """The actor's action, without exploration noise. Only stochastic masks depend on ``deterministic``."""
        actor = (self._networks if self.acts_by(self._networks) else self.networks())["actor"]
        sensors, motors = self.layers
        shape = self.observation_space.shape or ()
        if (
            type(actor) is CompiledNetwork
            and isinstance(observation, np.ndarray)
            and shape in (observation.shape, observation.shape[1:])
            and (deterministic or not (sensors.is_random or motors.is_random))
            and not self.has_custom_prediction
        ):
            rows, mask, (low, high, neutral) = self.flattener.encode(observation), motors.expected_mask, self.bounds
            sent = np.empty((len(rows), len(low)), low.dtype)
            proposed = actor.act(rows, sensors.expected_mask, mask, NO_ROWS)
            to_bounds(proposed, low, high, mask, neutral, self._strength, sent)
            return sent.reshape(observation.shape[: observation.ndim - len(shape)] + self.action_space.shape), state
        return super().predict(observation, state, episode_start, deterministic)

    @property
    def has_custom_prediction(self) -> bool:
        """Whether a subclass or a hook has a part in ``predict``, which must then go through torch."""
        hooks = self._forward_hooks or self._forward_pre_hooks
        return bool(hooks) or is_overridden(self, ("forward", "_predict", "obs_to_tensor"))

    def networks(self) -> dict[str, Network]:
        """The array networks, by the name of their module. They are bound again if its memory was replaced."""
        for network in self._networks.values():
            if network.is_stale():
                break
        else:
            if self._networks:
                return self._networks
        implementation = CompiledNetwork if self.why_not_compiled() is None else AutogradNetwork
        self._networks = {name: implementation(module) for name, module in self._perceptrons().items()}
        self.layers, self._strength = (self.body.sensors, self.body.motors), self.body.strength
        #: The lowest, the highest and the neutral action, in the environment's units.
        self.bounds = tuple(each.numpy() for each in (self.low, self.high, self.body.neutral_action))
        return self._networks

    def acts_by(self, networks: dict[str, Network] | None) -> bool:
        """Whether these are still its networks, and their actor is compiled and up to date, at least for acting."""
        actor = self._networks.get("actor")
        return networks is self._networks and type(actor) is CompiledNetwork and actor.acts_as_module()

    def check_binding(self) -> None:
        """Look for all that could change which implementation runs the networks. It takes too long for every step."""
        is_compiled = isinstance(self._networks.get("actor"), CompiledNetwork)
        bound = {name: network.module for name, network in self._networks.items()}
        if is_compiled != (self.why_not_compiled() is None) or bound != self._perceptrons():
            self.unbind()

    def grow(self, sensors: np.ndarray, motors: np.ndarray) -> None:
        was_locked = [layer.shares == 0 for layer in (self.body.sensors, self.body.motors)]
        super().grow(sensors, motors)
        if not (np.array_equal(was_locked[0], sensors == 0) and np.array_equal(was_locked[1], motors == 0)):
            for network in self._networks.values():
                network.follow_body()

    def unbind(self) -> None:
        """Make the next call to ``networks`` choose and bind them anew."""
        self._networks = {}

    def why_not_compiled(self) -> str | None:
        backend = self.settings["backend"]
        if backend == "autograd":
            return "it was asked for"
        for name, module in self._perceptrons().items():
            if reason := obstacle(module):
                if backend == "compiled":
                    raise ValueError(f"backend='compiled' can't run the {name}: {reason}")
                return reason
            if backend == "auto" and sum(each.numel() for each in module.parameters()) > LARGEST_COMPILED:
                return "it is large"
        return None

    def _twin(self, module: Perceptron) -> Perceptron:
        """A copy with weights of its own and no optimiser, which shares the body and the input statistics."""
        shared = (module.body, module.normalizer, module.flattener)
        return deepcopy(module, {id(each): each for each in shared} | {id(module.optimizer): None})

    def limb_weights(self) -> list[LimbWeights]:
        return [weights for module in self._perceptrons().values() for weights in module.limb_weights()]

    def load_from_vector(self, vector: np.ndarray) -> None:
        super().load_from_vector(vector.copy())  # Else the parameters would alias the caller's array.

    def _predict(self, observation: PyTorchObs, deterministic: bool = False) -> torch.Tensor:
        return self(observation, deterministic)

    def _rest_locked_outputs(self) -> None:
        for module in self._perceptrons().values():
            if module.role == "actor":
                rest_locked(module.linears[-1], self.body.motors, module.squash)

    def trained(self) -> list[str]:
        """The names of the networks that have an optimiser, the actor's first."""
        return [name for name, module in self._perceptrons().items() if module.optimizer is not None]

    def _perceptrons(self) -> dict[str, Perceptron]:
        return {name: module for name, module in self.named_children() if isinstance(module, Perceptron)}

    def _make(self, role: Role, rng: np.random.Generator, is_trained: bool = True) -> Perceptron:
        settings, is_actor = self.settings, role == "actor"
        normalizer = None
        if (
            settings["normalize_actor_input" if is_actor else "normalize_critic_input"]
            and self.flattener.continuous.any()
        ):
            normalizer = Normalizer(self.flattener.continuous, settings["input_decay"], settings["input_clip"])
        module = Perceptron(
            role,
            self.flattener,
            self.body,
            self.make_features_extractor(),
            normalizer,
            _hidden_sizes(settings["net_arch"], is_actor),
            ACTIVATIONS.get(settings["activation_fn"], settings["activation_fn"]),
            is_actor and settings["output_activation"] == "tanh",
            settings["weight_init"],
            self.normalize_images,
            settings["layer_norm"] is True or (settings["layer_norm"] == "critic" and not is_actor),
        )
        module.draw_weights(rng)
        if is_trained:  # The algorithm sets the rates.
            module.optimizer = self.optimizer_class(module.parameters(), **self.optimizer_kwargs)
        return module

    def _get_constructor_parameters(self) -> dict[str, Any]:
        # A policy saved alone may be loaded on any device.
        return self.settings | ({"backend": "auto"} if self.settings["backend"] == "compiled" else {})

    def _apply(self, *args: Any, **kwargs: Any) -> Any:
        self.unbind()  # `.to()` and its like may replace any tensor.
        return super()._apply(*args, **kwargs)

    def _load_from_state_dict(self, *args: Any, **kwargs: Any) -> None:
        self.unbind()
        super()._load_from_state_dict(*args, **kwargs)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_networks": {}}


class CnnPolicy(MlpPolicy):
    """For images."""

    default_extractor = NatureCNN


class MultiInputPolicy(MlpPolicy):
    """For Dict observations."""

    default_extractor = CombinedExtractor


def _one_by_one(networks: dict[str, str], n_critics: int) -> dict[str, str]:
    """The role of each network, with an ensemble's members and their targets spelled out."""
    if n_critics > 1 and QEnsemble.role not in networks.values():
        raise ValueError(f"n_critics={n_critics}: this learner has no use for several critics, as LeanTD3 has")
    roles = {}
    for name, role in networks.items():
        is_ensemble = role == QEnsemble.role
        has_members = is_ensemble or networks.get(role.removeprefix("target of ")) == QEnsemble.role
        for suffix in ["", *(f"_{number}" for number in range(2, n_critics + 1) if has_members)]:
            roles[name + suffix] = "q" if is_ensemble else role + suffix
    return roles


def seeded_by_torch() -> np.random.Generator:
    """A generator of its own that SB3's seeding reaches."""
    return np.random.default_rng(int(torch.randint(2**62, ())))


def _hidden_sizes(net_arch: list[int] | dict[str, list[int]] | None, is_actor: bool) -> list[int]:
    if not isinstance(net_arch, dict):
        return [50, 25] if net_arch is None else net_arch
    given = [net_arch[key] for key in (("pi",) if is_actor else ("vf", "qf")) if key in net_arch]
    if len(given) != 1:
        raise ValueError(f"net_arch={net_arch} should have 'pi', and one of 'vf' and 'qf'")
    return given[0]


def _numbers(options: dict[str, Any]) -> dict[str, Any]:
    """Optimiser options as torch and the kernels want them: YAML gives lists, whole numbers, and 1e-8 as text."""
    if "lr" in options:
        raise ValueError("optimizer_kwargs can't hold 'lr': use learning_rate and critic_learning_rate")
    pairs = {name: tuple(map(float, value)) for name, value in options.items() if isinstance(value, list | tuple)}
    return options | pairs | {name: float(value) for name, value in options.items() if isinstance(value, str)}
