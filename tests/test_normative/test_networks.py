from dataclasses import replace

import numpy as np
import pytest
import torch
from cohorts import TINY, regions_of, scans_of
from torch.nn import functional
from torch_geometric.utils import softmax

from bids_hopf import Scan
from bids_hopf.normative.edges import distance_edges
from bids_hopf.normative.gae.autoencoder import Autoencoders
from bids_hopf.normative.gae.encoder import Encoder
from bids_hopf.normative.gae.graphs import GraphPlan, Graphs, region_strengths
from bids_hopf.normative.gae.layer import RelationalAttention, dropout
from bids_hopf.normative.gae.training import sample_pairs, train_autoencoders
from bids_hopf.settings import Autoencoder

RELATIONS = ("plv", "mvar", "distance")
PLAN = GraphPlan(regions_of(24), RELATIONS, 40.0)


def graphs_of(scans):
    return Graphs(
        scans, PLAN, np.array([[0.0] * 3, [1.0] * 3]), torch.device("cpu"), differentiable=True
    )


def count(module):
    return sum(parameter.numel() for parameter in module.parameters())


def edges_of(scan):
    edges = scan.edges | {"distance": distance_edges(PLAN.prior())}
    return [edges[name] for name in RELATIONS]


def test_the_published_shapes():
    assert count(Encoder(GraphPlan(regions_of(216, 8), RELATIONS, 40.0))) == 5485
    assert count(Autoencoders(1, 3, Autoencoder())) == 586
    assert count(Autoencoders(1, 3, Autoencoder(edge_decoder="decoupled"))) == 1882


def per_edge(layer, x, scan):
    out = layer.bias.expand(len(x), -1)
    for edges, weight, vector, share in zip(
        edges_of(scan), layer.weight, layer.attention, layer.mix.softmax(0), strict=True
    ):
        source = torch.tensor(edges.source).long()
        target = torch.tensor(edges.target).long()
        e = torch.tensor(edges.weight)[:, None]
        h = x @ weight
        logit = functional.leaky_relu(torch.cat([h[source], h[target], e], 1) @ vector, 0.2)
        message = softmax(logit, target, num_nodes=len(x)) * e.abs().clamp_min(0.01) * h[source]
        out = out + share * torch.zeros_like(h).index_add(0, target, message)
    return out


@pytest.mark.parametrize("scale", [1.0, 100.0])
def test_the_layer_and_its_gradients_equal_a_per_edge_version(scale):
    torch.manual_seed(0)
    scans, layer = scans_of(3), RelationalAttention(7, 5, 3).eval()
    torch.nn.init.normal_(layer.mix)
    x, upstream = (scale * torch.randn(3, 24, 7)).requires_grad_(), torch.randn(3, 24, 5)
    ours = layer(x, graphs_of(scans).batch([0, 1, 2]))
    plain = torch.stack([per_edge(layer, one, scan) for one, scan in zip(x, scans, strict=True)])
    torch.testing.assert_close(ours, plain, atol=1e-4 * scale, rtol=1e-3)
    gradients = [
        torch.autograd.grad(out, [x, *layer.parameters()], upstream) for out in (ours, plain)
    ]
    for a, b in zip(*gradients, strict=True):
        assert (a - b).norm() < 2e-3 * b.norm()


def test_dropout_has_its_rate_and_keeps_the_mean():
    torch.manual_seed(0)
    out = dropout(torch.ones(400_001), 0.3)
    assert out.unique().tolist() == pytest.approx([0, 1 / 0.7])
    assert out.mean().item() == pytest.approx(1, abs=0.005)


def test_graphs_keep_the_published_shares_and_mvar_points_from_source_to_target():
    scan, links = scans_of(1)[0], np.diag(np.full(24, -0.3))
    links[5, 2] = -0.48
    assert [edges.weight.size for edges in edges_of(scan)[::2]] == [
        2 * round(0.1 * 276),
        2 * round(0.15 * 276),
    ]
    scan = Scan.from_estimates(scan.features, None, links, "x")
    assert (scan.edges["mvar"].source.tolist(), scan.edges["mvar"].target.tolist()) == ([2], [5])
    strengths = region_strengths(scan, np.zeros(24))
    assert (strengths[5, 1], strengths[2, 2], strengths[2, 1]) == pytest.approx((0.02, 0.02, 0))


def test_sampled_edges_and_non_edges_are_what_they_claim_within_their_graph():
    scans = scans_of(3)
    ends, valid = sample_pairs(graphs_of(scans).batch([0, 1, 2]))
    assert valid.float().mean() > 0.8
    for graph, relation, kind, draw in valid.nonzero().tolist():
        source, target = (ends[graph, relation, kind, draw] - 24 * graph).tolist()
        edges = edges_of(scans[graph])[relation]
        assert 0 <= min(source, target) < max(source, target) < 24
        assert np.any((edges.source == source) & (edges.target == target)) == (kind == 0)


def test_the_edge_decoders_read_the_codes_of_source_and_target():
    torch.manual_seed(0)
    model, pairs = Autoencoders(2, 3, Autoencoder()), torch.randn(3, 5, 2, 32)
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    z = pairs[2] @ model.compress.weight[1].T + model.compress.bias[1, :, 0]
    hidden = functional.elu(
        z.flatten(1) @ model.edge_hidden.weight[1, 2].T + model.edge_hidden.bias[1, 2, :, 0]
    )
    expected = hidden @ model.edge_output.weight[1, 2, 0] + model.edge_output.bias[1, 2, 0]
    torch.testing.assert_close(model.edge_logits(pairs)[1, 2], expected)


def test_training_gives_the_same_numbers_with_the_encoder_in_its_own_thread():
    encoder, graphs, losses = Encoder(PLAN).requires_grad_(False), graphs_of(scans_of(12)), []
    for threads in (2, 1):
        torch.set_num_threads(threads)
        losses.append(train_autoencoders(encoder, graphs, np.ones((1, 12), bool), TINY, 0)[1])
        assert torch.get_num_threads() == threads
    assert torch.equal(*losses)


@pytest.mark.parametrize("edge_decoder", ["latent", "decoupled"])
def test_a_copy_learns_nothing_from_its_held_out_graphs(edge_decoder):
    torch.manual_seed(0)
    encoder, scans = Encoder(PLAN).requires_grad_(False), scans_of(12)
    changed = [replace(scans[0], features=3 * scans[0].features), *scans[1:]]
    trains_on = np.array([np.arange(12) > 0, np.arange(12) >= 0])
    settings = replace(TINY, edge_decoder=edge_decoder)
    (first, losses), (second, _) = (
        train_autoencoders(encoder, graphs_of(s), trains_on, settings, 0) for s in (scans, changed)
    )
    assert losses.isfinite().all()
    assert all(
        torch.equal(a[0], b[0])
        for a, b in zip(first.parameters(), second.parameters(), strict=True)
    )
    assert not torch.equal(first.expand.weight[1], second.expand.weight[1])
