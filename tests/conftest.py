import pytest

from hatbox import plan


@pytest.fixture
def blind_to_structure(monkeypatch):
    """Leaves a density to boxes or to a fitted hat, whatever structure it has."""
    monkeypatch.setattr(plan, "PROVING", [plan.cells, plan.mixture, plan.boxes])
    monkeypatch.setattr(plan, "CHECKING", [plan.probed_cells, plan.fitted])
