"""The papers' experiments, one paper a file."""

from malsift.study.papers import aoafs, bee_colony, owl, pso_adaptive_ga

PAPERS = {"aoafs": aoafs.PAPER, "owl": owl.PAPER, "abc": bee_colony.PAPER, "pso-aga": pso_adaptive_ga.PAPER}
