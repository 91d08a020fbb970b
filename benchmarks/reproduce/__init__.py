"""The figures and tables of Al-Halah, Gehrig and Stiefelhagen (2014), beside the paper's own."""
