"""Paths by their usual names, for tables of test cases."""

from foldwise.learners.linear.problem import Path


def path_named(model, strengths=None, l1_ratio=0.0, q=2.0, n_classes=2, **options):
    make, settings = {
        "ridge": (Path.ridge, ()),
        "bridge": (Path.bridge, (q,)),
        "elasticnet": (Path.elastic_net, (l1_ratio,)),
        "logistic": (Path.logistic, (n_classes, l1_ratio)),
        "svm": (Path.svm, (n_classes,)),
    }[model]
    return make(*settings, strengths, **options)
