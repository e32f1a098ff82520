"""The synthesiser behind the generated patches and kits."""
