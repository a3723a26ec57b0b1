# yaml-language-server: $schema=project.schema.json

variables:
  greeting: {env: GREETING, default: Hello}

operations:
  Greet:
    description: Greet someone by name.
    inputs:
      name: {type: string, description: Who to greet, default: world}
    steps:
      - log: Greeting {{ name }}
      - script: $greeting + ", " + $name + "!"
