"""Figures from Treviso and Martins, "The Explanation Game" (2020), Tables 2 to 4, in percent."""

DATASETS = {"sst2": "SST", "imdb": "IMDB", "agnews": "AG News", "yelp": "Yelp", "snli": "SNLI"}

ACCURACY = {
    "bow": (82.54, 88.96, 95.62, 68.78, 69.81),
    "softmax": (86.16, 91.79, 96.28, 75.80, 78.34),
    "entmax": (86.11, 91.72, 96.30, 75.72, 79.20),
    "sparsemax": (86.27, 91.52, 96.37, 75.72, 78.78),
    "bernoulli": (81.99, 86.99, 95.68, 70.12, 79.24),
    "hardkuma": (84.13, 91.06, 96.38, 74.36, 85.49),
}

# Each row's classifier and explainer here.
ROWS = {
    "Random": ("softmax", "random"),
    "Erasure": ("softmax", "erasure"),
    "Gradient": ("softmax", "topk-grad"),
    "Top-k softmax": ("softmax", "topk-attention"),
    "Top-k entmax": ("entmax", "topk-attention"),
    "Top-k sparsemax": ("sparsemax", "topk-attention"),
    "Selective entmax": ("entmax", "selective-attention"),
    "Selective sparsemax": ("sparsemax", "selective-attention"),
    "Bernoulli": ("bernoulli", "rationale"),
    "HardKuma": ("hardkuma", "rationale"),
}

CSR = {
    "Random": (69.41, 67.30, 92.38, 58.27, 75.83),
    "Erasure": (80.12, 92.17, 97.31, 78.72, 77.88),
    "Gradient": (79.35, 86.30, 96.49, 70.54, 76.74),
    "Top-k softmax": (84.18, 93.06, 97.59, 81.00, 78.66),
    "Top-k entmax": (85.23, 93.32, 97.29, 82.20, 80.23),
    "Top-k sparsemax": (85.23, 93.34, 95.92, 82.50, 82.89),
    "Selective entmax": (83.96, 92.55, 97.30, 81.38, 77.25),
    "Selective sparsemax": (85.23, 93.24, 95.92, 83.55, 82.04),
    "Bernoulli": (82.37, 91.66, 96.91, 84.93, 76.81),
    "HardKuma": (85.17, 94.72, 97.11, 87.39, 74.98),
}

LAYPERSON_ACCURACY = {
    "Random": (70.07, 66.67, 91.14, 53.06, 68.74),
    "Erasure": (81.22, 88.72, 95.41, 68.90, 70.04),
    "Gradient": (79.24, 83.93, 94.86, 62.86, 69.40),
    "Top-k softmax": (82.43, 89.46, 95.61, 70.18, 71.00),
    "Top-k entmax": (83.31, 89.60, 95.67, 70.78, 73.39),
    "Top-k sparsemax": (81.93, 89.57, 94.48, 70.99, 74.76),
    "Selective entmax": (82.15, 89.96, 95.66, 70.41, 71.44),
    "Selective sparsemax": (81.93, 89.66, 94.48, 71.60, 73.46),
    "Bernoulli": (78.42, 86.13, 94.43, 66.89, 69.65),
    "HardKuma": (80.40, 90.16, 95.45, 71.64, 71.48),
}

WORDS = {
    "Selective entmax": (4.65, 28.23, 5.65, 60.61, 12.96),
    "Selective sparsemax": (2.59, 12.94, 4.14, 23.86, 8.27),
    "Bernoulli": (6.10, 39.40, 4.01, 9.15, 15.04),
    "HardKuma": (4.82, 24.18, 9.68, 33.18, 6.40),
}

# Table 4's machine columns on 200 items: k, CSR_L and ACC_L, for IMDB and for SNLI.
STUDY = {
    "Erasure": ((5, 94.0, 90.0), (4, 73.5, 70.0)),
    "Gradient": ((5, 84.5, 80.5), (4, 72.5, 68.0)),
    "Top-k softmax": ((5, 93.0, 88.0), (4, 76.5, 71.5)),
    "Top-k entmax": ((5, 92.5, 86.5), (4, 81.5, 76.5)),
    "Top-k sparsemax": ((5, 89.5, 88.0), (4, 88.0, 77.0)),
    "Selective entmax": ((27.2, 92.5, 89.5), (12.9, 77.0, 77.0)),
    "Selective sparsemax": ((12.8, 92.5, 89.0), (8.0, 82.0, 79.0)),
    "Bernoulli": ((39.4, 93.5, 87.0), (15.2, 76.0, 69.5)),
    "HardKuma": ((24.3, 93.5, 89.0), (6.4, 71.5, 68.5)),
    "Joint, co-trained layperson": ((2.7, 98.5, 91.5), (2.8, 93.5, 78.5)),
    "Joint, fresh layperson": (None, None),
}
