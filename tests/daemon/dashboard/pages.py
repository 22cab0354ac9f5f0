HOSTILE = "</script><img src=x onerror=alert(1)><b>%{y}$&'"


def edit_settings(folder, old, new):
    path = folder / "selector.toml"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def write_sorted_benchmark(path):
    """Arm n solves n of 16 `first` tasks for n dollars each. Later rows of another category then decay those away."""
    rows = ["arm,grade,cost,category,date"]
    for n in (2, 9, 10):
        rows += [f"lab:model-{n},{int(task < n)},{n},first,2026-01-01" for task in range(16)]
        rows += [f"lab:model-{n},{task % 2},0.25,later,2026-02-01" for task in range(80)]
    path.write_text("\n".join(rows))
    return path
