apiVersion: v2
name: turnout
description: An inference gateway for agent traffic, with a Deployment for each service
version: 0.1.0
appVersion: 0.1.0
