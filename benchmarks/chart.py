"""A bar chart as SVG, in which Studiolo's bars stand out."""

from html import escape

WIDTH, LABELS, ROW, TOP = 720, 200, 30, 52


def draw_bars(title, bars):
    scale, height = (WIDTH - LABELS - 70) / max(value for _, value in bars), TOP + ROW * len(bars) + 12
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" role="img"'
        ' font-family="sans-serif" font-size="14" fill="#1f2430">',
        f'<rect width="{WIDTH}" height="{height}" rx="8" fill="#fff"/>',
        f'<text x="16" y="30" font-weight="bold">{escape(title)} (less is better)</text>',
    ]
    for index, (label, value) in enumerate(bars):
        y, colour = TOP + index * ROW, "#3b5bdb" if label.startswith("Studiolo") else "#b4bac6"
        parts += [
            f'<text x="{LABELS - 10}" y="{y + 15}" text-anchor="end">{escape(label)}</text>',
            f'<rect x="{LABELS}" y="{y}" width="{value * scale:.1f}" height="20" rx="3" fill="{colour}"/>',
            f'<text x="{LABELS + value * scale + 8:.1f}" y="{y + 15}">{value:.1f}</text>',
        ]
    return "\n".join([*parts, "</svg>", ""])
