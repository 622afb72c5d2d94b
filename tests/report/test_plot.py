import matplotlib
import numpy as np
import pytest
from scipy import stats

from jaxtopics import InputError, plot

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plot.pyplot.close("all")


@pytest.mark.parametrize("draw", [plot.top_words, plot.sizes, plot.topic_map, plot.over_time, plot.by_group])
@pytest.mark.filterwarnings("ignore:constrained_layout")
def test_names_are_drawn_as_text(report, draw):
    figure = draw(report)
    figure.draw_without_rendering()  # as a formula, the name would be a syntax error
    assert any("$\\x$" in text.get_text() for text in figure.findobj(matplotlib.text.Text))


def test_figures_hold_the_numbers(fitted, report):
    axes = plot.top_words(fitted, [1], count=3, names={1: "Money"}).axes[0]
    assert [label.get_text() for label in axes.get_yticklabels()] == fitted.top_words(3)[1]
    assert axes.get_title("left") == "1 Money" and axes.patches[0].get_width() == fitted.topics[1].max()
    assert (plot.over_time(report, [0]).axes[0].lines[0].get_ydata() == report.over_time.mean[:, 0]).all()
    assert plot.convergence(fitted).axes[0].lines[0].get_ydata().tolist() == [-5, -3, -2.5]
    with pytest.raises(InputError, match="no topic 3"):
        plot.sizes(fitted, [3])


def test_the_simplex_shows_the_density_where_its_points_are():
    axes = plot.dirichlet([2, 5, 3], points=np.eye(3)).axes[0]
    shading, corners = axes.collections[0], np.asarray(axes.collections[1].get_offsets())
    mesh = shading._triangulation
    shares = np.linalg.solve(np.vstack([corners.T, np.ones(3)]), [mesh.x, mesh.y, np.ones(len(mesh.x))])
    np.testing.assert_allclose(shading.get_array(), stats.dirichlet.pdf(shares, [2, 5, 3]), rtol=1e-3)
    with pytest.raises(InputError, match="triangle"):
        plot.dirichlet([1, 1])
